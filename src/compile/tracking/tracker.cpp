#include "compile/tracking/tracker.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "compile/compilation.hpp"
#include "compile/source/lexer.hpp"
#include "compile/source/stand_ins.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

using Kind = Dependency::Kind;

std::string_view without_line_end(std::string_view line) {
  return line.substr(0, line.find_last_not_of('\r') + 1);
}

bool is_listed_as(std::string_view text, const ListedFile& listed) {
  for (const ListedFile::Line& line : listed.lines) {
    if (without_line_end(take_until(text, '\n')) != without_line_end(line.text)) {
      return false;
    }
  }
  return text.empty() || !listed.is_complete;
}

}  // namespace

/// The walk through one listing.
class Tracker::Run {
 public:
  Run(Tracker& tracker, const NvrtcInput& input) : tracker_{tracker}, input_{input} {
    tests_.add_flags(input.flags);
  }

  /// Has `record` take what the walk finds.
  void record_in(PrefixRecord& record) { record_ = &record; }

  /// Takes what `prefix` recorded, and leaves the part of the program that it covers alone.
  void resume_after(const PrefixRecord& prefix) {
    is_resumed_ = true;
    entered_ = prefix.entered;
    include_events_ = prefix.include_events;
    tracker_.own_files_.insert(prefix.own_files.begin(), prefix.own_files.end());
    tracker_.self_naming_.insert(prefix.self_naming.begin(), prefix.self_naming.end());
    for (const auto& [place, dependency] : decode_dependencies(prefix.dependencies)) {
      tracker_.depend_on(place, dependency);
    }
    for_each_directive(prefix.definitions,
                       [&](std::string_view directive, std::size_t /*first*/,
                           std::size_t /*last*/) { tests_.add(directive, {}); });
  }

  std::vector<IncludeEvent> walk_program(const ListedFile& top) {
    const SourceFile& program = tracker_.tree_.files().front();
    const auto includes = is_resumed_ ? std::vector<Include>{} : pre_includes(input_.flags);
    auto child = top.pre_included.begin();
    for (const Include& include : includes) {
      const bool entered =
          child != top.pre_included.end() && file_name(child->path) == file_name(include.name);
      follow(include, {{}, nullptr}, entered ? &*child++ : nullptr, false);
    }
    if (child != top.pre_included.end()) {
      tracker_.mark_uncacheable(fmt::format("it is not clear what included {}", child->path));
    }
    std::string source = input_.source;
    std::replace_if(
        source.begin(),
        source.begin() + static_cast<std::ptrdiff_t>(is_resumed_ ? source.find(header_stop) : 0),
        [](char c) { return c != '\n'; }, ' ');
    walk(source, {program.place, &program}, top);
    record_tests();
    if (record_ != nullptr) {
      record_->entered = entered_;
    }
    for (const auto& [place, identity] : not_entered_) {
      if (!entered_.contains(identity) && top.is_complete) {
        tracker_.mark_uncacheable(roots().path_of(place) + " appeared during the compile");
      }
    }
    return std::move(include_events_);
  }

 private:
  struct Includer {
    Place place;
    const SourceFile* file;  ///< Null unless it is one of the tree's.
  };

  const Roots& roots() const { return tracker_.roots_; }

  void walk(std::string_view text, const Includer& file, const ListedFile& listed) {
    const bool is_own =
        !roots().is_in_toolkit(file.place.root) && !file.place.path.starts_with(stand_in_prefix);
    if (is_own) {
      note_own_file(file, listed);
    }
    std::size_t followed = 0;
    for_each_directive(text, [&](std::string_view directive, std::size_t first, std::size_t last) {
      if (last >= listed.lines.size()) {
        return;
      }
      Lexer words = Lexer::within(directive);
      const std::string_view keyword = words.next();
      if (!listed.lines[first].is_skipped || keyword == "elif") {
        tests_.add(directive, file.place);
        if (record_ != nullptr && keyword == "define") {
          record_->definitions.append(directive).append("\n");
        }
      }
      if (!listed.lines[first].is_skipped && (keyword == "include" || keyword == "include_next")) {
        const auto lines = std::span{listed.lines}.subspan(first, last + 1 - first);
        followed += follow_directive(words.rest(), lines, file, keyword != "include") ? 1U : 0U;
      }
    });
    if (std::cmp_not_equal(followed,
                           std::ranges::count_if(listed.lines, [](const ListedFile::Line& line) {
                             return line.child != nullptr;
                           }))) {
      tracker_.mark_uncacheable(
          fmt::format("not all that {} includes could be followed", listed.path));
    }
  }

  void note_own_file(const Includer& file, const ListedFile& listed) {
    tracker_.own_files_.insert(file.place);
    const std::string quoted_end = std::string{file_name(file.place.path)} + "\"";
    for (const ListedFile::Line& line : listed.lines) {
      if (!line.is_skipped && mentions_the_clock(line.text)) {
        tracker_.mark_uncacheable(fmt::format("{} uses the date or time", listed.path));
      }
      if (contains(line.expansion, quoted_end) || contains(line.text, "source_location") ||
          contains(line.text, "__builtin_FILE")) {
        tracker_.self_naming_.emplace(file_name(file.place.path));
      }
    }
  }

  /// Follows one `#include`, and returns whether the compiler entered a file for it.
  bool follow_directive(std::string_view operand, std::span<const ListedFile::Line> lines,
                        const Includer& file, bool is_next) {
    auto include = parse_header_name(operand);
    const ListedFile* child = nullptr;
    for (const ListedFile::Line& line : lines) {
      child = line.child ? line.child.get() : child;
      if (!include) {
        std::string_view expanded = line.expansion;
        expanded.remove_prefix(std::min(expanded.size(), expanded.find_first_of("\"<")));
        include = parse_header_name(expanded);
      }
    }
    if (include) {
      follow(*include, file, child, is_next);
    }
    return include && child != nullptr;
  }

  void record_name(const std::string& name) {
    if (record_ != nullptr && !record_->names.contains(name)) {
      record_->names.emplace(name, digest_of_header(input_.headers, name));
    }
  }

  void follow(const Include& include, const Includer& includer, const ListedFile* child,
              bool is_next) {
    record_name(include.name);
    const auto held = input_.headers.find(include.name);
    if (held == input_.headers.end()) {
      follow_to_disk(include, includer, child, is_next);
      return;
    }
    Includer next{{Roots::working_folder, include.name}, nullptr};
    if (const auto copy = input_.copies.find(include.name); copy != input_.copies.end()) {
      next = {copy->second->place, copy->second};
      follow_to_copy(include, includer, *copy->second);
    } else if (tracker_.request_.headers.contains(include.name)) {
      next.file = tracker_.tree_.find(next.place);
      include_events_.push_back({include, includer.place});
    } else if (!include.name.starts_with(stand_in_prefix)) {
      // A header of the program's own would be found in place of a stand-in.
      const Include searched{include.name, include.quoted, is_next};
      const auto found = search(searched, includer.place);
      if (found && !roots().is_in_toolkit(found->root)) {
        include_events_.push_back({searched, includer.place});
        tracker_.depend_on(*found, {Kind::present});
      }
      next.place.path = fmt::format("{}{}", stand_in_prefix, include.name);
    }
    if (child != nullptr) {
      walk(held->second, next, *child);
    }
  }

  /// Records the candidates that are missing, up to the first that is not.
  std::optional<Place> search(const Include& include, const Place& includer) {
    for (const Place& place : roots().candidates(include, includer)) {
      const auto [known, fresh] = exists_.emplace(place, false);
      if (fresh) {
        known->second = stamp_of(roots().path_of(place)).has_value();
      }
      if (known->second) {
        return place;
      }
      tracker_.depend_on(place, {Kind::absent});
    }
    return std::nullopt;
  }

  const FileReading* read(const Place& place) {
    const auto [slot, fresh] = readings_.try_emplace(place);
    if (fresh) {
      slot->second = read_dependency(roots().path_of(place));
    }
    const std::optional<FileReading>& reading = slot->second;
    if (!reading) {
      tracker_.mark_uncacheable(roots().path_of(place) + " cannot be read");
      return nullptr;
    }
    tracker_.depend_on(place, reading->dependency);
    return &*reading;
  }

  void follow_to_copy(const Include& include, const Includer& includer, const SourceFile& copy) {
    entered_.insert(copy.digest);
    if (includer.file == &copy) {  // Another name for it leads on to the copy.
      return;
    }
    std::vector<Include> spellings;
    if (includer.file != nullptr) {
      for (const auto& [spelling, target] : includer.file->links) {
        if (target == &copy) {
          spellings.push_back(spelling);
        }
      }
    }
    for (const Include& spelling :
         include.name == copy_name(copy) && !spellings.empty() ? spellings : std::vector{include}) {
      const auto found = search(spelling, includer.place);
      if (found && include.name != copy_name(copy) &&
          real_path(roots().path_of(*found)) != real_path(copy.name)) {
        tracker_.misreading_ = fmt::format(
            "\"{}\" leads to both {} and {}, and a macro or the toolkit includes it, so Kiln "
            "cannot adapt them to NVRTC; rename one",
            include.name, copy.name, roots().path_of(*found));
      }
      const FileReading* const reading = found ? read(*found) : nullptr;
      if (reading == nullptr || reading->dependency.digest != copy.digest) {
        tracker_.mark_uncacheable(copy.name + " changed during the compile");
      }
    }
  }

  std::optional<Place> search_next(const Include& include, const Place& includer,
                                   const ListedFile* child) {
    std::optional<Place> entered;
    for (const Place& place : roots().candidates(include, includer)) {
      const std::string path = roots().path_of(place);
      tracker_.depend_on(place, {stamp_of(path) ? Kind::present : Kind::absent});
      entered = child != nullptr && real_path(path) == real_path(child->path) ? place : entered;
    }
    return entered;
  }

  void follow_to_disk(const Include& include, const Includer& includer, const ListedFile* child,
                      bool is_next) {
    const auto found =
        is_next ? search_next(include, includer.place, child) : search(include, includer.place);
    const FileReading* const reading = found ? read(*found) : nullptr;
    if (!found || reading == nullptr) {
      if (child != nullptr) {
        tracker_.mark_uncacheable(fmt::format("{} went during the compile", child->path));
      }
      return;
    }
    const bool is_own = !roots().is_in_toolkit(found->root);
    const bool is_foreseen =
        input_.copies.empty() && includer.file != nullptr && includer.file->links.contains(include);
    if (is_own && !is_next && !is_foreseen) {
      include_events_.push_back({include, includer.place});
    }
    if (child == nullptr) {  // Its include guard kept the compiler from reading it again.
      not_entered_.emplace(*found, reading->dependency.digest);
      return;
    }
    if (!is_listed_as(reading->text, *child)) {
      tracker_.mark_uncacheable(fmt::format("{} changed during the compile", child->path));
    }
    entered_.insert(reading->dependency.digest);
    walk(reading->text, {*found, is_own ? tracker_.tree_.find(*found) : nullptr}, *child);
  }

  void record_tests() {
    const auto tests = tests_.tests();
    if (!tests) {
      tracker_.mark_uncacheable("a macro builds the name that __has_include is asked for");
      return;
    }
    for (const IncludeTests::Test& test : *tests) {
      record_name(test.include.name);
      const std::size_t askers_root = test.asker.value_or(Place{}).root;
      for (const Place& place : tracker_.places_tested(test)) {
        record_test(place, roots().is_in_toolkit(askers_root));
      }
    }
  }

  /// The listing does not show what `__has_include` found, so the file must not have appeared or
  /// gone since the compile began.
  void record_test(const Place& place, bool by_toolkit) {
    const std::string path = roots().path_of(place);
    const auto stamp = stamp_of(path);
    const auto before = tracker_.present_at_start_.find(place);
    bool is_unchanged = !stamp || stamp->changed < tracker_.start_;
    if (before != tracker_.present_at_start_.end()) {
      is_unchanged = before->second == stamp.has_value();
    } else if (!stamp && !by_toolkit && !roots().is_in_toolkit(place.root)) {
      is_unchanged = last_change_above(path) < tracker_.start_;
    }
    if (!is_unchanged) {
      tracker_.mark_uncacheable(path + " may have come or gone during the compile");
    }
    tracker_.depend_on(place, {stamp ? Kind::present : Kind::absent});
  }

  Tracker& tracker_;
  const NvrtcInput& input_;
  PrefixRecord* record_ = nullptr;
  bool is_resumed_ = false;
  IncludeTests tests_;
  std::map<Place, bool> exists_;
  std::map<Place, std::optional<FileReading>> readings_;
  std::set<Digest> entered_;
  /// Files that were included but not entered. Each must have been entered elsewhere.
  std::map<Place, Digest> not_entered_;
  std::vector<IncludeEvent> include_events_;
};

Tracker::Tracker(const CompileRequest& request, const Roots& roots, const SourceTree& tree)
    : request_{request}, roots_{roots}, tree_{tree} {
  IncludeTests tests;
  tests.add_flags(request.flags);
  for (const SourceFile& file : tree.files()) {
    own_files_.insert(file.place);
    for_each_directive(file.text, [&](std::string_view directive, std::size_t /*first*/,
                                      std::size_t /*last*/) { tests.add(directive, file.place); });
  }
  for (const IncludeTests::Test& test : tests.tests().value_or(std::vector<IncludeTests::Test>{})) {
    for (const Place& place : places_tested(test)) {
      present_at_start_.emplace(place, stamp_of(roots.path_of(place)).has_value());
    }
  }
  if (std::ranges::any_of(request.flags, mentions_the_clock, &Flag::text)) {
    mark_uncacheable("it uses the date or time");
  }
  if (has_flag(request.flags, Flag::Kind::precompiled_header)) {
    mark_uncacheable("a precompiled header hides what it was made from");
  }
}

std::vector<Place> Tracker::places_tested(const IncludeTests::Test& test) const {
  std::vector<Place> places;
  for (const Place& asker : test.asker ? std::set{*test.asker} : own_files_) {
    const std::vector<Place> candidates = roots_.candidates(test.include, asker);
    places.insert(places.end(), candidates.begin(), candidates.end());
  }
  return places;
}

std::vector<IncludeEvent> Tracker::add_run(const NvrtcInput& input, const ListedFile* top,
                                           const PrefixRecord* prefix) {
  if (top != nullptr) {
    Run run{*this, input};
    if (prefix != nullptr) {
      run.resume_after(*prefix);
    }
    return run.walk_program(*top);
  }
  const auto may_read_files = [](std::string_view text) {
    return contains(text, "include") || mentions_the_clock(text);
  };
  if (std::ranges::any_of(tree_.files(), may_read_files, &SourceFile::text) ||
      !pre_includes(input.flags).empty()) {
    mark_uncacheable(std::string{no_listing});
  }
  self_naming_.emplace(file_name(request_.name));
  return {};
}

PrefixRecord Tracker::record_prefix(const NvrtcInput& input, const ListedFile& top) {
  PrefixRecord record;
  Run run{*this, input};
  run.record_in(record);
  record.include_events = run.walk_program(top);
  record.dependencies = encode_dependencies(dependencies_, roots_);
  record.own_files = own_files_;
  record.self_naming = self_naming_;
  return record;
}

void Tracker::mark_uncacheable(const std::string& reason) {
  if (why_uncacheable_.empty()) {
    why_uncacheable_ = reason;
  }
}

void Tracker::depend_on(const Place& place, const Dependency& dependency) {
  Dependency& known = dependencies_.emplace(place, dependency).first->second;
  const bool both_read = known.kind == Kind::content && dependency.kind == Kind::content;
  if ((known.kind == Kind::absent) != (dependency.kind == Kind::absent) ||
      (both_read && known.digest != dependency.digest)) {
    mark_uncacheable(roots_.path_of(place) + " changed during the compile");
  }
  if (dependency.kind == Kind::content) {
    known = dependency;
  }
}

}  // namespace kiln::detail
