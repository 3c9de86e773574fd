#include "compile/includes.hpp"

#include "support/file.hpp"

namespace kiln::detail {

std::optional<Include> parse_header_name(std::string_view text) {
  const bool quoted = text.starts_with('"');
  const std::size_t end = text.find_first_of(quoted ? "\"\n" : ">\n", 1);
  if (!(quoted || text.starts_with('<')) || end == std::string_view::npos || text[end] == '\n') {
    return std::nullopt;
  }
  return Include{std::string{text.substr(1, end - 1)}, quoted};
}

std::vector<fs::path> include_candidates(const Include& include, const fs::path& includer,
                                         const std::vector<fs::path>& include_paths) {
  if (include.name.starts_with('/')) {
    return {include.name};
  }
  std::vector<fs::path> candidates;
  if (include.quoted) {
    candidates.push_back(includer.parent_path() / include.name);
  }
  for (const fs::path& folder : include_paths) {
    candidates.push_back(folder / include.name);
  }
  return candidates;
}

}  // namespace kiln::detail
