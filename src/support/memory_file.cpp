#include "support/memory_file.hpp"

#include <sys/mman.h>

#include "support/limits.hpp"

namespace kiln::detail {

MemoryFile::MemoryFile() : file_{::memfd_create("kiln", MFD_CLOEXEC)} {
  if (is_file(file_.path())) {
    path_ = file_.path();
  }
}

std::optional<std::string> MemoryFile::read() const {
  std::string text = try_read_file(path_).value_or("");
  return text.size() < file_size_limit() ? std::optional{std::move(text)} : std::nullopt;
}

}  // namespace kiln::detail
