#pragma once

#include <cstdint>
#include <optional>

#include "support/file.hpp"
#include "support/fork.hpp"

namespace kiln::detail {

/// An exclusive lock on one byte of a file, between threads and processes alike. The system lets
/// go of it if the holder dies, and a forked child does not share it.
class FileLock {
 public:
  /// Nothing if someone else holds it. Throws `FileError` if the file cannot be made. Where a file
  /// system has no locks, everyone gets one.
  static std::optional<FileLock> try_lock(const fs::path& path, std::int64_t offset);

  FileLock(FileLock&&) = default;
  FileLock& operator=(FileLock&&) = delete;
  ~FileLock();

  /// False where the file system has no locks.
  bool is_held() const { return is_held_; }

  /// The number at the start of the file, if `write_number` left one there intact.
  std::optional<std::uint64_t> read_number() const;
  bool write_number(std::uint64_t number) const;

 private:
  FileLock(Descriptor file, std::int64_t offset, bool is_held)
      : file_{std::move(file)}, offset_{offset}, is_held_{is_held} {}

  Descriptor file_;
  std::int64_t offset_;
  bool is_held_;
  unsigned generation_ = fork_generation();
};

}  // namespace kiln::detail
