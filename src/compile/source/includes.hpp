#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compile/flag.hpp"

// Includes, and the folders in which a compile searches for them.
namespace kiln::detail {

/// The operand of an `#include`.
struct Include {
  std::string name;
  bool quoted = false;
  bool is_next = false;  ///< Of an `#include_next`.

  auto operator<=>(const Include&) const = default;
};

/// Reads `"name"` or `<name>` from the start of `text`.
std::optional<Include> parse_header_name(std::string_view text);
/// Nothing unless `token` is a directive that includes a header by a literal name.
std::optional<Include> parse_include(std::string_view token);

/// A path relative to one of a compile's `Roots`, so that it stays valid if those folders move.
struct Place {
  std::size_t root = 0;
  std::string path;

  auto operator<=>(const Place&) const = default;
};

/// Where a quoted include is looked for first.
Place place_beside(const Place& includer, std::string_view name);

/// The folders that a compile looks in: the working folder, the program's, and the include paths.
class Roots {
 public:
  static constexpr std::size_t working_folder = 0;
  static constexpr std::size_t program_folder = 1;

  Roots(const std::string& program_name, const Flags& flags);

  const std::vector<std::string>& folders() const { return folders_; }
  /// Whether `root` is one of the toolkit's include paths, which come last.
  bool is_in_toolkit(std::size_t root) const;
  std::string path_of(const Place& place) const;

  /// What NVRTC tries for `include`, in order, unless a header in memory has its name.
  std::vector<Place> candidates(const Include& include, const Place& includer) const;

 private:
  std::vector<std::string> folders_;
  bool looks_beside_includer_;
};

std::string join_path(std::string_view folder, std::string_view path);
/// The last part of `path`.
std::string_view file_name(std::string_view path);

/// Who wrote a file: the user, or the toolkit's authors.
enum class Origin : std::uint8_t {
  program,
  toolkit,         ///< Written for the host, or for both sides.
  device_library,  ///< Written to suit NVRTC: libcu++, CUB and the like, and Kiln's own.
};

/// `path` is as the compiler gives it.
Origin origin_of_file(std::string_view path);

/// What `-include` flags ask for, in order.
std::vector<Include> pre_includes(const Flags& flags);

}  // namespace kiln::detail
