#pragma once

#include <compare>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::detail {

/// The operand of an `#include`.
struct Include {
  std::string name;
  bool quoted = false;

  auto operator<=>(const Include&) const = default;
};

/// Reads `"name"` or `<name>` from the start of `text`.
std::optional<Include> parse_header_name(std::string_view text);

/// A path from one of a compile's roots, which means the same wherever those lie.
struct Place {
  std::size_t root = 0;
  std::string path;

  auto operator<=>(const Place&) const = default;
};

/// The folders that a compile looks in: the working folder, the program's, and the include paths.
class Roots {
 public:
  static constexpr std::size_t working_folder = 0;
  static constexpr std::size_t program_folder = 1;

  Roots(const std::string& program_name, const std::vector<std::string>& flags);

  const std::vector<std::string>& folders() const { return folders_; }
  bool is_toolkits(std::size_t root) const;
  std::string path_of(const Place& place) const;

  /// What NVRTC tries for `include`, in order, unless a header in memory has its name.
  std::vector<Place> candidates(const Include& include, const Place& includer) const;

 private:
  std::vector<std::string> folders_;
};

std::string join_path(std::string_view folder, std::string_view path);
/// The last part of `path`.
std::string_view file_name(std::string_view path);

/// `flags` with the folder left out of each include path.
std::vector<std::string_view> without_folders(const std::vector<std::string>& flags);

bool is_precompiled_header_flag(std::string_view flag);

/// What `-include` flags ask for, in order.
std::vector<Include> pre_includes(const std::vector<std::string>& flags);

}  // namespace kiln::detail
