#pragma once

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
};

/// Reads `"name"` or `<name>` from the start of `text`.
std::optional<Include> parse_header_name(std::string_view text);

/// The files that NVRTC tries for `include`, in order, unless a header in memory has its name.
std::vector<std::filesystem::path> include_candidates(
    const Include& include, const std::filesystem::path& includer,
    const std::vector<std::filesystem::path>& include_paths);

}  // namespace kiln::detail
