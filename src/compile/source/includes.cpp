#include "compile/source/includes.hpp"

#include <algorithm>

#include "support/text.hpp"
#include "toolkit/cuda_headers.hpp"

namespace kiln::detail {
namespace {

using Flags = std::vector<std::string>;

/// If `flag` is the option, gives its value, which may be the next flag.
std::optional<std::string_view> value_of(Flags::const_iterator& flag, const Flags& flags,
                                         std::string_view brief, std::string_view full) {
  std::string_view text = trim(*flag);
  if (!consume(text, full) && !consume(text, brief)) {
    return std::nullopt;
  }
  if (text.empty() && std::next(flag) != flags.end()) {
    return *++flag;
  }
  consume(text, "=");
  return trim(text);
}

std::optional<std::string_view> include_path_at(Flags::const_iterator& flag, const Flags& flags) {
  return value_of(flag, flags, "-I", "--include-path");
}

std::string_view folder_of(std::string_view path) {
  return path.substr(0, path.size() - file_name(path).size());
}

}  // namespace

std::optional<Include> parse_header_name(std::string_view text) {
  const bool quoted = text.starts_with('"');
  const std::size_t end = text.find_first_of(quoted ? "\"\n" : ">\n", 1);
  if (!(quoted || text.starts_with('<')) || end == std::string_view::npos || text[end] == '\n') {
    return std::nullopt;
  }
  return Include{std::string{text.substr(1, end - 1)}, quoted};
}

Roots::Roots(const std::string& program_name, const Flags& flags)
    : folders_{"", std::string{folder_of(program_name)}} {
  for (auto flag = flags.begin(); flag != flags.end(); ++flag) {
    if (const auto folder = include_path_at(flag, flags)) {
      folders_.emplace_back(*folder);
    }
  }
}

bool Roots::is_toolkits(std::size_t root) const {
  return root + toolkit_include_paths().size() >= folders_.size();
}

std::string Roots::path_of(const Place& place) const {
  return join_path(folders_[place.root], place.path);
}

std::vector<Place> Roots::candidates(const Include& include, const Place& includer) const {
  if (include.name.starts_with('/')) {
    return {{working_folder, include.name}};
  }
  std::vector<Place> places;
  if (include.quoted) {
    places.push_back({includer.root, join_path(folder_of(includer.path), include.name)});
  }
  for (std::size_t root = program_folder + 1; root < folders_.size(); ++root) {
    places.push_back({root, include.name});
  }
  return places;
}

std::string join_path(std::string_view folder, std::string_view path) {
  return std::string{folder}
      .append(folder.empty() || folder.ends_with('/') ? "" : "/")
      .append(path);
}

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::vector<std::string_view> without_folders(const Flags& flags) {
  std::vector<std::string_view> kept;
  for (auto flag = flags.begin(); flag != flags.end(); ++flag) {
    kept.push_back(include_path_at(flag, flags) ? "-I" : std::string_view{*flag});
  }
  return kept;
}

bool is_precompiled_header_flag(std::string_view flag) {
  return contains(flag, "-pch") && !flag.starts_with("-I") && !flag.starts_with("-D");
}

std::vector<Include> pre_includes(const Flags& flags) {
  std::vector<Include> includes;
  for (auto flag = flags.begin(); flag != flags.end(); ++flag) {
    if (const auto name = value_of(flag, flags, "-include", "--pre-include")) {
      includes.push_back({std::string{*name}, true});
    }
  }
  return includes;
}

}  // namespace kiln::detail
