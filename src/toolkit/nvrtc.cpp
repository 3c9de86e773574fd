#include "toolkit/nvrtc.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "support/file.hpp"
#include "support/log.hpp"
#include "support/signals.hpp"
#include "toolkit/cuda_headers.hpp"
#include "toolkit/driver.hpp"
#include "toolkit/search.hpp"

namespace kiln::detail {
namespace {

// NVRTC asks the dynamic loader for its builtins by bare name, which finds nothing in some
// layouts unless they are loaded already.
void preload_builtins(const Nvrtc& nvrtc) {
  const fs::path path = real_path(nvrtc.library.path()).parent_path() /
                        fmt::format("libnvrtc-builtins.so.{}", nvrtc.version.text());
  if (is_file(path)) {
    const SharedLibrary builtins{path};
  }
}

/// Runs NVRTC as far as the start of its front end, which refuses a flag. False if NVRTC refuses
/// `standard` before that.
bool reaches_front_end(const Nvrtc& nvrtc, const char* standard) {
  const std::array flags{standard, "-Xcudafe=--kiln-stop", "--no-cache"};
  const int count = nvrtc.version >= CudaVersion{12, 9} ? 3 : 2;
  nvrtcProgram program = nullptr;
  nvrtc.nvrtcCreateProgram(&program, "", "first.cu", 0, nullptr, nullptr);
  const nvrtcResult result = nvrtc.nvrtcCompileProgram(program, count, flags.data());
  nvrtc.nvrtcDestroyProgram(&program);
  return result != NVRTC_ERROR_INVALID_OPTION;
}

// For the first run of a process, the front end installs handlers that exit, and afterwards it
// leaves other flags on the host's own. This run is over in a millisecond.
void run_first(Nvrtc& nvrtc) {
  const SavedSignalHandlers kept{SIGINT, SIGTERM, SIGXFSZ};
  reaches_front_end(nvrtc, "-std=c++17");
  nvrtc.newest_standard = reaches_front_end(nvrtc, "-std=c++23") ? 23 : 20;
}

/// The libraries that may be NVRTC, best first: what the user named; then what the driver can run;
/// then what has complete headers. A bare name, of which nothing is known, comes last.
std::vector<fs::path> ranked_candidates() {
  std::vector<fs::path> candidates = library_candidates("libnvrtc");
  const auto is_old = [](const fs::path& path) {
    return path.has_parent_path() && path.extension() == ".12";
  };
  const Driver* const api =
      std::ranges::any_of(candidates, is_old) ? Loaded<Driver>::instance().find() : nullptr;
  const auto merit = [&](const fs::path& path) {
    const bool is_found = path.has_parent_path();
    return std::tuple{is_found, is_found && is_named_folder(path.parent_path()),
                      api == nullptr || api->version.major > 12 || is_old(path),
                      is_found && !is_named_folder(path.parent_path()) && has_whole_headers(path)};
  };
  std::map<fs::path, decltype(merit({}))> merits;
  for (const fs::path& path : candidates) {
    merits.try_emplace(path, merit(path));
  }
  std::ranges::stable_sort(candidates, std::greater{},
                           [&](const fs::path& path) { return merits.at(path); });
  return candidates;
}

Nvrtc open_nvrtc(const fs::path& path) {
  Nvrtc nvrtc{SharedLibrary{path}};
#define KILN_BIND(name) \
  bind_function(nvrtc.name, nvrtc.library.symbol(#name), nvrtc.library, #name);
  KILN_NVRTC_FUNCTIONS(KILN_BIND)
#undef KILN_BIND

  int count = 0;
  nvrtc.nvrtcVersion(&nvrtc.version.major, &nvrtc.version.minor);
  nvrtc.nvrtcGetNumSupportedArchs(&count);
  nvrtc.architectures.resize(static_cast<std::size_t>(count));
  nvrtc.nvrtcGetSupportedArchs(nvrtc.architectures.data());
  nvrtc.identity = nvrtc.version.text() + nvrtc.library.identity();
  preload_builtins(nvrtc);
  run_first(nvrtc);
  return nvrtc;
}

}  // namespace

Nvrtc Nvrtc::load() {
  std::string tried;
  for (const fs::path& path : ranked_candidates()) {
    try {
      Nvrtc nvrtc = open_nvrtc(path);
      log(LogLevel::debug, "using NVRTC {} at {}", nvrtc.version.text(),
          nvrtc.library.path().native());
      return nvrtc;
    } catch (const ToolkitError& error) {
      tried += fmt::format("\n  {}", error.what());
    }
  }
  for (const fs::path& folder : library_folders()) {
    tried += fmt::format("\n  searched {}", folder.native());
  }
  fail<ToolkitError>(
      "NVRTC 12 or 13 was not found. Set CUDA_HOME to a CUDA Toolkit, or run "
      "`pip install \"cuda-toolkit[nvrtc,nvjitlink,cudart,crt,cccl]\"`.{}",
      tried);
}

}  // namespace kiln::detail
