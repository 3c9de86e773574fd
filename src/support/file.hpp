#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kiln::detail {

namespace fs = std::filesystem;

/// Owns a file descriptor, or holds -1.
class Descriptor {
 public:
  /// A descriptor from 0 to 2 is moved to a higher number, as anyone might print to a standard
  /// stream that was closed.
  explicit Descriptor(int number = -1) noexcept;
  Descriptor(Descriptor&& other) noexcept : number_{other.release()} {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const noexcept { return number_; }
  int release() noexcept { return std::exchange(number_, -1); }
  explicit operator bool() const noexcept { return number_ >= 0; }
  /// A path that leads to it in this process, even if the file has no name.
  std::string path() const;

 private:
  int number_;
};

/// The result holds -1 if `path` cannot be opened.
Descriptor open_to_read(const fs::path& path);

inline constexpr std::size_t max_file_size = std::size_t{4} << 30;

/// Throws `FileError`, also for a file of more than `limit` bytes.
std::string read_file(const fs::path& path, std::size_t limit = max_file_size);

/// Nothing unless `path` is a regular file that can be read.
std::optional<std::string> try_read_file(const fs::path& path, std::size_t limit = max_file_size);

/// Writes a file atomically: readers see the old content or the new, never a part. It follows
/// links, and writes to a pipe or device in place. Throws `FileError`.
void replace_file(const fs::path& path, std::string_view bytes);

/// As `replace_file`, but it replaces whatever is at `path`, be that a link or a pipe.
void publish_file(const fs::path& path, std::string_view bytes);
/// Whether `path` is named like the temporary file that those two write and then rename.
bool is_temporary_file(const fs::path& path);

/// What `folder` holds with names that begin with `prefix`, sorted. Empty if it cannot be read.
std::vector<fs::path> list_folder(const fs::path& folder, std::string_view prefix = {});

bool is_file(const fs::path& path);
bool is_folder(const fs::path& path);

/// `path` with links followed, as far as it exists.
fs::path real_path(const fs::path& path);

}  // namespace kiln::detail
