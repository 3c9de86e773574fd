#include "compile/source/includes.hpp"

#include <algorithm>

#include "compile/source/lexer.hpp"
#include "support/text.hpp"
#include "toolkit/cuda_headers.hpp"

namespace kiln::detail {
namespace {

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

std::optional<Include> parse_include(std::string_view token) {
  auto include = parse_header_name(include_operand(token));
  if (include) {
    include->is_next = Lexer::within(token).next() == "include_next";
  }
  return include;
}

Place place_beside(const Place& includer, std::string_view name) {
  return {includer.root, join_path(folder_of(includer.path), name)};
}

Roots::Roots(const std::string& program_name, const Flags& flags)
    : folders_{"", std::string{folder_of(program_name)}},
      looks_beside_includer_{!has_flag(flags, Flag::Kind::no_source_include)} {
  std::ranges::move(values_of(flags, Flag::Kind::include_path), std::back_inserter(folders_));
}

bool Roots::is_in_toolkit(std::size_t root) const {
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
  if (include.quoted && !include.is_next && looks_beside_includer_) {
    places.push_back(place_beside(includer, include.name));
  }
  const std::size_t skipped = include.is_next ? includer.root : 0;
  for (std::size_t root = std::max(skipped, program_folder) + 1; root < folders_.size(); ++root) {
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

Origin origin_of_file(std::string_view path) {
  if (path.starts_with("__nv_") || path.starts_with("__kiln") || path.starts_with("kiln/")) {
    return Origin::device_library;
  }
  Origin origin = Origin::program;
  for (const std::filesystem::path& folder : toolkit_include_paths()) {
    if (std::string_view rest = path; consume(rest, folder.native()) && consume(rest, "/")) {
      const bool suits_nvrtc = is_among(
          take_until(rest, '/'), "cccl cuda cub nv thrust cooperative_groups cooperative_groups.h");
      origin = suits_nvrtc ? Origin::device_library : std::max(origin, Origin::toolkit);
    }
  }
  return origin;
}

std::vector<Include> pre_includes(const Flags& flags) {
  std::vector<Include> includes;
  for (std::string& name : values_of(flags, Flag::Kind::pre_include)) {
    includes.push_back({std::move(name), true});
  }
  return includes;
}

}  // namespace kiln::detail
