#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "support/file.hpp"

namespace kiln::detail {

/// The parts of a file's status that change whenever its content does. No program can set the
/// change time.
struct Stamp {
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::int64_t modified = 0;  ///< In nanoseconds since 1970.
  std::int64_t changed = 0;

  /// Whether any edit from `time` on is sure to change the stamp. A file system's clock moves in
  /// ticks, so an edit soon after the last may not.
  bool is_settled_at(std::int64_t time) const;
  bool operator==(const Stamp&) const = default;
};

/// In nanoseconds since 1970.
std::int64_t time_now();

/// Nothing unless `path` leads to a regular file.
std::optional<Stamp> stamp_of(const fs::path& path);

/// When the nearest folder above `path` that exists last gained or lost a file.
std::int64_t last_change_above(const fs::path& path);

/// Sets the modification time of a file or folder to now, if that is allowed.
void touch(const fs::path& path);

/// Makes a folder that only its owner can enter, unless it exists. Throws `FileError`.
void make_private_folder(const fs::path& path);
/// Whether `path` is the user's own, and not everyone's to write to.
bool is_private(const fs::path& path);
unsigned user_id();

/// An open folder, for reading the status of many paths below it without resolving it each time.
class OpenFolder {
 public:
  explicit OpenFolder(const fs::path& folder);

  /// Whether the folder is known to have nothing at `relative`, of any type.
  bool lacks(const char* relative) const;
  std::optional<Stamp> stamp_of(const char* relative) const;

 private:
  Descriptor folder_;
};

}  // namespace kiln::detail
