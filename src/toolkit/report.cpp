#include "toolkit/report.hpp"

#include "kiln/toolkit.hpp"
#include "support/file.hpp"
#include "toolkit/cuda_headers.hpp"
#include "toolkit/driver.hpp"
#include "toolkit/nvcc.hpp"
#include "toolkit/nvfatbin.hpp"
#include "toolkit/nvjitlink.hpp"
#include "toolkit/nvrtc.hpp"
#include "toolkit/packages.hpp"

namespace kiln {
namespace detail {
namespace {

template <class Part>
ToolkitComponent component() {
  const auto& loaded = Loaded<Part>::instance();
  const Part* const part = loaded.find();
  if (part == nullptr) {
    return {.problem = loaded.why_missing()};
  }
  ToolkitComponent result{true, part->version.major, part->version.minor};
  if constexpr (requires { part->library; }) {
    result.path = part->library.path();
  } else if constexpr (requires { part->path; }) {
    result.path = part->path;
  } else {
    result.path = part->folders.front();
  }
  return result;
}

ToolkitComponent host_compiler() try {
  const HostCompiler compiler = HostCompiler::find(HostCompiler::default_name());
  return {true, compiler.version.major, compiler.version.minor, compiler.path};
} catch (const ToolkitError& error) {
  return {.problem = error.what()};
}

CudaVersion version_of(const ToolkitComponent& part) {
  return {part.version_major, part.version_minor};
}

void note_mismatches(ToolkitInfo& info) {
  const CudaVersion compiler = version_of(info.nvrtc);
  if (!info.nvrtc.found) {
    return;
  }
  if (info.nvjitlink.found && version_of(info.nvjitlink) < compiler) {
    info.nvjitlink.problem = fmt::format(
        "It is older than NVRTC, and cannot link its PTX or LTO-IR. Install nvJitLink {} or later.",
        compiler.text());
  }
  if (info.headers.found && version_of(info.headers) != compiler) {
    info.headers.problem = fmt::format(
        "Their minor version is not NVRTC's. If one fails to compile, install those of {}.",
        compiler.text());
  }
  if (info.headers.found && !has_header(info.include_paths, "cuda/std/type_traits")) {
    info.headers.problem =
        "They lack libcu++, and with it the C++ library; " + how_to_install("cccl", compiler);
  }
  if (info.driver.found && info.driver.version_major < compiler.major) {
    info.driver.problem =
        fmt::format("It cannot load what NVRTC {} makes. Update it, or use a CUDA {} toolkit.",
                    compiler.text(), info.driver.version_major);
  }
}

std::string line(std::string_view name, const ToolkitComponent& part) {
  return part.found
             ? fmt::format("  {} {} at {}\n", name, version_of(part).text(), part.path.native())
             : fmt::format("  {} not found\n", name);
}

}  // namespace

void fail_with_versions(std::string_view failure, std::string_view remedy) {
  fail<ToolkitError>("{}\n{}{}{}{}", failure, line("NVRTC", component<Nvrtc>()),
                     line("nvJitLink", component<NvJitLink>()), line("driver", component<Driver>()),
                     remedy);
}

}  // namespace detail

ToolkitInfo toolkit_info() {
  using namespace detail;
  ToolkitInfo info{component<Nvrtc>(),  component<NvJitLink>(),  component<CudaHeaders>(),
                   component<Driver>(), toolkit_include_paths(), component<Nvcc>(),
                   host_compiler(),     component<NvFatbin>()};
  note_mismatches(info);
  return info;
}

std::filesystem::path include_path() {
  using namespace detail;
  const fs::path installed =
      (own_library_path().parent_path() / KILN_LIBRARY_TO_INCLUDE).lexically_normal();
  if (!is_file(installed / "kiln/kiln.hpp")) {
    fail<FileError>("Kiln's headers are not installed in {}", installed.native());
  }
  return installed;
}

}  // namespace kiln
