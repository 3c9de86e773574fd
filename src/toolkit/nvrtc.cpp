#include "toolkit/nvrtc.hpp"

#include "support/file.hpp"
#include "support/log.hpp"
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
  return nvrtc;
}

}  // namespace

Nvrtc Nvrtc::load() {
  std::string tried;
  for (const fs::path& path : library_candidates("libnvrtc")) {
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
