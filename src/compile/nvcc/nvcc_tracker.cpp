#include "compile/nvcc/nvcc_tracker.hpp"

#include <algorithm>
#include <utility>

#include "compile/source/expanded_text.hpp"
#include "compile/source/lexer.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

/// Reads the preprocessor's list. Folders that are missing may come to exist, so they lead.
std::vector<std::string> searched_folders(std::string_view log) {
  std::vector<std::string> folders;
  for (bool in_list = false; !log.empty();) {
    std::string_view line = take_until(log, '\n');
    if (consume(line, "ignoring nonexistent directory \"")) {
      folders.emplace_back(line.substr(0, line.size() - 1));
    } else if (in_list && consume(line, " ")) {
      folders.emplace_back(line);
    } else {
      in_list = line.ends_with("search starts here:");
    }
  }
  return folders;
}

}  // namespace

NvccTracker::NvccTracker(const CompileRequest& request, const Roots& roots, const SourceTree& tree,
                         const NvccInputs& inputs, std::string_view log, std::int64_t start)
    : request_{request}, roots_{roots}, inputs_{inputs}, start_{start} {
  for (const std::string& folder : searched_folders(log)) {
    if (!inputs.holds(join_path(folder, ""))) {
      folders_.push_back(place_of(join_path(folder, "")));
    }
  }
  tests_.add_flags(request.flags);
  names_.emplace(file_name(request.name), request.name);
  for (const SourceFile& file : tree.files()) {
    if (file.in_memory) {
      for (const auto& [include, target] : file.links) {
        search(include, file.place);  // These may have been replaced by what they led to.
      }
    }
  }
  for (const auto& [include, file] : tree.pre_includes()) {
    search(include, {});
  }
  take_text(request.source, tree.files().front().place);
}

// The preprocessor runs in the program's folder, and is given all other folders as absolute paths.
Place NvccTracker::place_of(const std::string& path) const {
  if (!path.starts_with('/')) {
    return {Roots::program_folder, path};
  }
  const std::string normal = fs::path{path}.lexically_normal();
  for (std::size_t root = Roots::program_folder + 1; root < roots_.folders().size(); ++root) {
    const fs::path folder = fs::absolute(roots_.folders()[root]);
    const bool is_in_toolkit = roots_.is_in_toolkit(root);
    const std::string prefix = join_path((is_in_toolkit ? real_path(folder) : folder).native(), "");
    const std::string whole = is_in_toolkit ? real_path(normal).native() : path;
    if (whole.starts_with(prefix) || whole + "/" == prefix) {
      return {root, whole.substr(std::min(whole.size(), prefix.size()))};
    }
  }
  return {Roots::working_folder, path};
}

std::vector<Place> NvccTracker::candidates(const Include& include, const Place& includer) const {
  if (include.name.starts_with('/')) {
    return {{Roots::working_folder, include.name}};
  }
  std::vector<Place> places;
  if (include.quoted) {
    places.push_back(place_beside(includer, include.name));
  }
  for (const Place& folder : folders_) {
    places.push_back({folder.root, join_path(folder.path, include.name)});
  }
  return places;
}

bool NvccTracker::exists(const Place& place) {
  const auto [known, fresh] = dependencies_.try_emplace(place);
  if (fresh) {
    const std::string path = roots_.path_of(place);
    const auto stamp = stamp_of(path);
    known->second.kind = stamp ? Dependency::Kind::present : Dependency::Kind::absent;
    saw_new_file_ = saw_new_file_ || (stamp && !stamp->is_settled_at(start_));
  }
  return known->second.kind != Dependency::Kind::absent;
}

// A file that its include guard keeps the preprocessor from entering is read here too, as an edit
// could remove the guard.
void NvccTracker::search(const Include& include, const Place& includer) {
  if (request_.headers.contains(include.name)) {
    return;
  }
  for (const Place& place : candidates(include, includer)) {
    if (exists(place) && !include.is_next) {
      read_file_at(place);
      return;
    }
  }
}

void NvccTracker::read_file_at(const Place& place) {
  if (exists(place) && dependencies_.at(place).kind == Dependency::Kind::content) {
    return;
  }
  const auto reading = read_dependency(roots_.path_of(place));
  if (!reading) {
    why_uncacheable_ = roots_.path_of(place) + " went during the compile";
    return;
  }
  dependencies_[place] = reading->dependency;
  saw_new_file_ = saw_new_file_ || !reading->dependency.stamp.is_settled_at(start_) ||
                  reading->dependency.stamp == Stamp{};
  take_text(reading->text, place);
}

// The output does not show which conditions were evaluated, so all of them count.
void NvccTracker::take_text(std::string_view text, const Place& place) {
  for_each_directive(text, [&](std::string_view directive, std::size_t /*first*/,
                               std::size_t /*last*/) { tests_.add(directive, place); });
  const auto is_below = [&](const Place& folder) {
    return folder.root == Roots::working_folder && place.path.starts_with(folder.path);
  };
  if (!roots_.is_in_toolkit(place.root) && std::ranges::none_of(folders_, is_below)) {
    own_places_.insert(place);
    own_files_.emplace(file_name(place.path));
    if (mentions_the_clock(text)) {
      why_uncacheable_ = fmt::format("{} uses the date or time", roots_.path_of(place));
    }
  }
}

Place NvccTracker::enter(const std::string& path, const std::optional<Include>& include) {
  if (const std::string* const name = inputs_.held_name(path)) {
    const Place place{Roots::working_folder, *name};
    if (names_.emplace(path, *name).second) {
      take_text(request_.headers.at(*name), place);
    }
    return place;
  }
  if (inputs_.holds(path) || path.starts_with('<')) {
    names_.emplace(path, include ? include->name : path);
    return {Roots::working_folder, "/"};
  }
  const Place place = place_of(path);
  read_file_at(place);
  names_.emplace(path, roots_.path_of(place));
  if (const auto held = request_.headers.find(include ? include->name : "");
      held != request_.headers.end() && hash(held->second) != dependencies_.at(place).digest) {
    fail("nvcc finds {} before the header in memory that is named \"{}\"; rename one",
         roots_.path_of(place), held->first);
  }
  return place;
}

std::string NvccTracker::name_of(const std::string& path) const {
  if (const auto known = names_.find(path); known != names_.end()) {
    return known->second;
  }
  const std::string name = roots_.path_of(place_of(path));
  return !request_.headers.contains(path) && is_file(name) ? name : path;
}

// A debugger needs whole paths, and the assembler cannot read a quotation mark in one.
std::string NvccTracker::name_for_compiler(const std::string& path) const {
  const auto known = names_.find(path);
  const std::string& name = known != names_.end() ? known->second : path;
  if (!request_.has_line_info() || name.starts_with('<') || name.starts_with("__kiln")) {
    return name;
  }
  const auto moved = request_.debug_paths.find(name);
  return replace_all(
      moved != request_.debug_paths.end() ? moved->second : fs::absolute(name).native(), "\"", "'");
}

std::string NvccTracker::read(std::string_view output) {
  std::vector<Place> open{{Roots::program_folder, std::string{file_name(request_.name)}}};
  std::optional<Include> pending;
  const std::string text = rewrite(output, [&](auto change) {
    for_each_directive(
        output, [&](std::string_view directive, std::size_t /*first*/, std::size_t /*last*/) {
          if (const auto include = parse_include(directive)) {
            pending = include;
            search(*include, open.back());
            change(directive, "");
          } else if (const auto marker = LineMarker::parse(directive)) {
            if (marker->enters) {
              open.push_back(enter(marker->file, std::exchange(pending, {})));
            } else if (marker->returns && open.size() > 1) {
              open.pop_back();
            }
            change(directive, fmt::format("# {} {}{}", marker->line,
                                          quoted_file_name(name_for_compiler(marker->file)),
                                          directive.substr(directive.rfind('"') + 1)));
          }
        });
  });
  record_tests();
  return text;
}

void NvccTracker::record_tests() {
  const auto tests = tests_.tests();
  if (!tests) {
    why_uncacheable_ = "a macro builds the name that __has_include is asked for";
    return;
  }
  for (const IncludeTests::Test& test : *tests) {
    for (const Place& asker : test.asker ? std::set{*test.asker} : own_places_) {
      for (const Place& place : candidates(test.include, asker)) {
        exists(place);
      }
    }
  }
}

}  // namespace kiln::detail
