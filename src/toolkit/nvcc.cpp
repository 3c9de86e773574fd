#include "toolkit/nvcc.hpp"

#include <map>

#include "support/environment.hpp"
#include "support/file_status.hpp"
#include "support/hash.hpp"
#include "support/immortal.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "toolkit/cuda_headers.hpp"
#include "toolkit/nvrtc.hpp"
#include "toolkit/search.hpp"

namespace kiln::detail {
namespace {

/// What a program prints for `--version`. Empty if it does not run.
std::string version_text(const fs::path& program) try {
  const auto result =
      run_command({.arguments = {program, "--version"}, .variables = {{"LC_ALL", "C"}}},
                  std::chrono::steady_clock::now() + std::chrono::seconds{30});
  return result && result->status == 0 ? result->output : "";
} catch (const WorkerError& error) {
  throw ToolkitError{error.what()};
}

/// Reads the first "13.0" that follows `marker`.
CudaVersion version_after(std::string_view text, std::string_view marker) {
  text.remove_prefix(std::min(text.size(), text.find(marker)));
  consume(text, marker);
  const int major = parse_integer<int>(take_word(text)).value_or(0);
  return {major, consume(text, ".") ? parse_integer<int>(take_word(text)).value_or(0) : 0};
}

/// The folders of the installation that NVRTC belongs to, for a wheel's `part`.
std::vector<fs::path> beside_nvrtc(std::string_view wheel, std::string_view part) {
  const fs::path real = real_path(nvrtc().library.path()).parent_path();
  std::vector<fs::path> folders =
      sibling_folders(nvrtc().library.path().parent_path(), wheel, part);
  std::ranges::copy(sibling_folders(real, wheel, part), std::back_inserter(folders));
  if (const fs::path targets = real.parent_path().parent_path(); targets.filename() == "targets") {
    folders.push_back(targets.parent_path() / part);
  }
  return folders;
}

struct KnownCompilers {
  Mutex mutex;
  std::map<fs::path, std::pair<Stamp, HostCompiler>> by_path;
};

HostCompiler examine_compiler(const fs::path& path) {
  const std::string text = version_text(path);
  if (text.empty()) {
    fail<ToolkitError>("The host compiler {} does not run.", path.native());
  }
  return {path, version_after(text, contains(text, " version ") ? " version " : ") "),
          text + hash(try_read_file(path).value_or("")).hex()};
}

}  // namespace

Nvcc Nvcc::load() {
  const CudaVersion wanted = nvrtc().version;
  std::string others;
  for (const fs::path& folder : beside_nvrtc("cuda_nvcc", "bin")) {
    const fs::path path = folder / "nvcc";
    const std::string text = is_file(path) ? version_text(path) : "";
    const CudaVersion version = version_after(text, "release ");
    if (version == wanted) {
      return {path, version, text};
    }
    if (!text.empty()) {
      others = fmt::format(" {} is of CUDA {}.", path.native(), version.text());
    }
  }
  const std::string wheel =
      wanted.major < 13 ? " NVIDIA's wheels have it from CUDA 13 on."
                        : fmt::format(
                              " Or run `pip install \"cuda-toolkit[nvcc,nvvm,crt]=={}.*\"`, "
                              "which the extra kiln-cuda[nvcc] does too.",
                              wanted.text());
  fail<ToolkitError>(
      "nvcc {} was not found beside NVRTC at {}.{} Set CUDA_HOME to a whole CUDA Toolkit.{}",
      wanted.text(), nvrtc().library.path().native(), others, wheel);
}

std::string HostCompiler::default_name() {
  const std::string name = environment("NVCC_CCBIN").value_or("gcc");
  return is_folder(name) ? name + "/gcc" : name;
}

HostCompiler HostCompiler::find(const std::string& name) {
  const auto path = find_program(name);
  if (!path) {
    fail<ToolkitError>(
        "nvcc needs a host compiler, and {} was not found. Install g++, or set NVCC_CCBIN to one.",
        name);
  }
  const Stamp stamp = stamp_of(*path).value_or(Stamp{});
  KnownCompilers& known = immortal<KnownCompilers>();
  std::unique_lock lock{known.mutex};
  if (const auto found = known.by_path.find(*path);
      found == known.by_path.end() || found->second.first != stamp) {
    lock.unlock();
    const bool is_settled = stamp.is_settled_at(time_now());
    HostCompiler examined = examine_compiler(*path);
    lock.lock();
    known.by_path[*path] = {is_settled ? stamp : Stamp{}, std::move(examined)};
  }
  HostCompiler compiler = known.by_path.at(*path).second;
  for (const char* variable : {"NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CPATH",
                               "CPLUS_INCLUDE_PATH", "GCC_EXEC_PREFIX", "COMPILER_PATH"}) {
    compiler.identity += "\n" + environment(variable).value_or("");
  }
  return compiler;
}

fs::path device_runtime_library() {
  std::vector<fs::path> folders = beside_nvrtc("cuda_runtime", "lib");
  folders.push_back(nvrtc().library.path().parent_path());
  if (!toolkit_include_paths().empty()) {
    folders.push_back(real_path(toolkit_include_paths().front()).parent_path() / "lib");
  }
  for (const fs::path& folder : folders) {
    if (is_file(folder / "libcudadevrt.a")) {
      return folder / "libcudadevrt.a";
    }
  }
  fail<ToolkitError>(
      "A kernel that launches kernels needs the device runtime, libcudadevrt.a, which was not "
      "found beside NVRTC at {}. Set CUDA_HOME to a whole CUDA Toolkit, or give the library to a "
      "Linker.",
      nvrtc().library.path().native());
}

}  // namespace kiln::detail
