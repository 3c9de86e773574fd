#include "support/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <span>

#include "support/bytes.hpp"
#include "support/fail.hpp"
#include "support/limits.hpp"
#include "support/text.hpp"

namespace kiln::detail {

namespace {

std::string_view build_id(const dl_phdr_info& library) {
  for (const ElfW(Phdr) & segment : std::span{library.dlpi_phdr, library.dlpi_phnum}) {
    std::string_view notes{std::bit_cast<const char*>(library.dlpi_addr + segment.p_vaddr),
                           segment.p_type == PT_NOTE ? segment.p_memsz : 0};
    while (notes.size() >= sizeof(ElfW(Nhdr))) {
      const auto note = read_at<ElfW(Nhdr)>(notes, 0);
      notes.remove_prefix(
          std::min<std::size_t>(notes.size(), sizeof note + ((note.n_namesz + 3) & ~3U)));
      if (note.n_type == NT_GNU_BUILD_ID) {
        return notes.substr(0, note.n_descsz);
      }
      notes.remove_prefix(std::min<std::size_t>(notes.size(), (note.n_descsz + 3) & ~3U));
    }
  }
  return {};
}

std::string_view build_id_at(ElfW(Addr) base) {
  std::pair<ElfW(Addr), std::string_view> search{base, {}};
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* data) {
        auto& [address, id] = *static_cast<decltype(search)*>(data);
        id = library->dlpi_addr == address ? build_id(*library) : id;
        return 0;
      },
      &search);
  return search.second;
}

}  // namespace

SharedLibrary::SharedLibrary(const fs::path& path)
    : handle_{::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)}, path_{path} {
  if (handle_ == nullptr) {
    const std::string reason = ::dlerror();
    // No `ToolkitError`, which would be remembered as the library's absence.
    if (contains(reason, "failed to map segment") && address_space_left() != no_limit) {
      fail<Error>("too little address space is left, as under ulimit -v, to load {}",
                  path.native());
    }
    throw ToolkitError{reason};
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

std::string SharedLibrary::identity() const {
  const link_map* map = nullptr;
  const std::string_view id = ::dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0
                                  ? build_id_at(map->l_addr)
                                  : "";
  std::error_code ignored;
  return id.empty() ? std::to_string(fs::file_size(path_, ignored)) : std::string{id};
}

fs::path own_library_path() {
  Dl_info info{};
  const bool found = ::dladdr(reinterpret_cast<void*>(&own_library_path), &info) != 0;
  return found ? real_path(info.dli_fname) : fs::path{};
}

std::string own_library_identity() {
  Dl_info info{};
  ::dladdr(reinterpret_cast<void*>(&own_library_identity), &info);
  return std::string{build_id_at(reinterpret_cast<ElfW(Addr)>(info.dli_fbase))};
}

}  // namespace kiln::detail
