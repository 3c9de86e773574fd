#pragma once

#include <optional>

#include "support/file_lock.hpp"
#include "support/folders.hpp"

namespace kiln::detail {

/// A new private folder, removed with all that it holds. If its owner is killed, the next one to
/// be made in the same place removes it.
class ScratchFolder {
 public:
  /// Throws `FileError`.
  explicit ScratchFolder(const fs::path& parent = roomy_temporary_root());
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
  std::optional<FileLock> owner_;
};

}  // namespace kiln::detail
