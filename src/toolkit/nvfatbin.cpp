#include "toolkit/nvfatbin.hpp"

#include "support/file.hpp"
#include "toolkit/nvrtc.hpp"
#include "toolkit/packages.hpp"
#include "toolkit/search.hpp"

namespace kiln::detail {
namespace {

NvFatbin open_nvfatbin(const fs::path& path) {
  NvFatbin api{SharedLibrary{path}};
  const auto bind = [&](auto& function, const std::string& name) {
    bind_function(function, api.library.symbol(name), api.library, name);
  };
  int (*get_version)(unsigned*, unsigned*) = nullptr;
  bind(get_version, "nvFatbinVersion");
  bind(api.create, "nvFatbinCreate");
  bind(api.destroy, "nvFatbinDestroy");
  bind(api.add_cubin, "nvFatbinAddCubin");
  bind(api.add_ptx, "nvFatbinAddPTX");
  bind(api.size, "nvFatbinSize");
  bind(api.get, "nvFatbinGet");
  bind(api.describe, "nvFatbinGetErrorString");

  unsigned major = 0;
  unsigned minor = 0;
  get_version(&major, &minor);
  api.version = {static_cast<int>(major), static_cast<int>(minor)};
  api.identity = api.version.text() + api.library.identity();
  return api;
}

}  // namespace

NvFatbin NvFatbin::load() {
  const Nvrtc* const compiler = Loaded<Nvrtc>::instance().find();
  const CudaVersion wanted = compiler != nullptr ? compiler->version : CudaVersion{13, 0};
  const auto beside = compiler != nullptr ? sibling_folders(compiler->library.path().parent_path(),
                                                            "nvfatbin", "lib")
                                          : std::vector<fs::path>{};
  std::string tried;
  for (const fs::path& path : library_candidates("libnvfatbin", beside)) {
    try {
      if (compiler == nullptr || path.extension() == fmt::format(".{}", wanted.major)) {
        return open_nvfatbin(path);
      }
    } catch (const ToolkitError& error) {
      tried += path.has_parent_path() ? fmt::format("\n  {}", error.what()) : "";
    }
  }
  fail<ToolkitError>("libnvfatbin.so.{} was not found. Only making a fatbin needs it; {}{}",
                     wanted.major, how_to_install("nvfatbin", std::max(wanted, CudaVersion{12, 6})),
                     tried);
}

}  // namespace kiln::detail
