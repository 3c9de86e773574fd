#include "support/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include "support/fail.hpp"
#include "support/file.hpp"

namespace kiln::detail {

SharedLibrary::SharedLibrary(const fs::path& path)
    : handle_{::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)}, path_{path} {
  if (handle_ == nullptr) {
    throw ToolkitError{::dlerror()};
  }
  const link_map* map = nullptr;
  if (!path.has_parent_path() &&
      ::dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0) {
    path_ = map->l_name;
  }
}

void* SharedLibrary::symbol(const std::string& name) const {
  return ::dlsym(handle_, name.c_str());
}

fs::path own_library_path() {
  Dl_info info{};
  const bool found = ::dladdr(reinterpret_cast<void*>(&own_library_path), &info) != 0;
  return found ? real_path(info.dli_fname) : fs::path{};
}

}  // namespace kiln::detail
