#include "toolkit/nvjitlink.hpp"

#include "support/file.hpp"
#include "support/log.hpp"
#include "toolkit/nvrtc.hpp"
#include "toolkit/packages.hpp"
#include "toolkit/search.hpp"

namespace kiln::detail {
namespace {

// nvJitLinkVersion came with 12.3. Each release before it adds symbols named after itself.
CudaVersion find_version(const SharedLibrary& library) {
  using Function = nvJitLinkResult(unsigned*, unsigned*);
  if (auto* const query = reinterpret_cast<Function*>(library.symbol("nvJitLinkVersion"))) {
    unsigned major = 0;
    unsigned minor = 0;
    query(&major, &minor);
    return {static_cast<int>(major), static_cast<int>(minor)};
  }
  CudaVersion version{12, 0};
  while (library.symbol(fmt::format("__nvJitLinkCreate_12_{}", version.minor + 1)) != nullptr) {
    ++version.minor;
  }
  return version;
}

NvJitLink open_nvjitlink(const fs::path& path) {
  NvJitLink linker{SharedLibrary{path}};
  linker.version = find_version(linker.library);
  linker.identity = linker.version.text() + linker.library.identity();
#define KILN_BIND(name) bind_function(linker.name, linker.symbol(#name), linker.library, #name);
  KILN_NVJITLINK_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
  return linker;
}

}  // namespace

void* NvJitLink::symbol(const std::string& name) const {
  void* const plain = library.symbol(name);
  return plain != nullptr ? plain : library.symbol(fmt::format("__{}_{}_0", name, version.major));
}

NvJitLink NvJitLink::load() {
  const Nvrtc* const compiler = Loaded<Nvrtc>::instance().find();
  std::vector<fs::path> beside;
  std::string suffix;
  if (compiler != nullptr) {
    beside = sibling_folders(compiler->library.path().parent_path(), "nvjitlink", "lib");
    suffix = fmt::format(".{}", compiler->version.major);  // LTO-IR never crosses a major version.
  }

  std::string tried;
  for (const fs::path& path : library_candidates("libnvJitLink", beside)) {
    try {
      if (path.native().ends_with(suffix)) {
        NvJitLink linker = open_nvjitlink(path);
        log(LogLevel::debug, "using nvJitLink {} at {}", linker.version.text(),
            linker.library.path().native());
        return linker;
      }
    } catch (const ToolkitError& error) {
      tried += fmt::format("\n  {}", error.what());
    }
  }
  fail<ToolkitError>(
      "libnvJitLink.so{} was not found, so only the driver can link, and without LTO. Set "
      "CUDA_HOME to a whole CUDA Toolkit; or {}{}",
      suffix,
      how_to_install("nvjitlink", compiler != nullptr ? compiler->version : CudaVersion{13, 0}),
      tried);
}

}  // namespace kiln::detail
