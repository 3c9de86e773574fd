#pragma once

#include <filesystem>
#include <string>

namespace kiln::detail {

/// A library opened at run time. It is never closed, so its functions work until the process ends.
class SharedLibrary {
 public:
  /// A bare file name is looked for as the dynamic loader does. Throws `ToolkitError`.
  explicit SharedLibrary(const std::filesystem::path& path);

  /// Null if there is no such symbol.
  void* symbol(const std::string& name) const;
  /// Identifies this build of the library, wherever it lies: its build ID, or else its size.
  std::string identity() const;
  const std::filesystem::path& path() const { return path_; }

 private:
  void* handle_;
  std::filesystem::path path_;
};

/// Where Kiln's own library was loaded from.
std::filesystem::path own_library_path();
/// As `SharedLibrary::identity`, of what is in memory, whatever has become of the file.
std::string own_library_identity();

}  // namespace kiln::detail
