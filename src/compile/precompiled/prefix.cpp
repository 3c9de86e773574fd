#include "compile/precompiled/prefix.hpp"

#include <algorithm>

#include "compile/cache_key.hpp"
#include "compile/source/lexer.hpp"
#include "compile/tracking/prefix_record.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

using Clause = Prefix::Clause;

constexpr std::size_t max_prefixes = 4;

Clause read_flag(const Flag& flag, const Flags& flags) {
  const std::string_view macro = flag.kind == Flag::Kind::define ? macro_of(flag) : "";
  const auto is_odd = [](unsigned char c) { return c == '\\' || c < ' ' || c >= 0x7f; };
  const bool reads_the_same_in_source = !contains(flag.value, "/*") &&
                                        !contains(flag.value, "//") &&
                                        std::ranges::none_of(flag.value, is_odd);
  const bool can_move = !is_reserved_macro(macro) && reads_the_same_in_source &&
                        std::ranges::count(flags, macro, macro_of) == 1;
  return {flag.text, &flag, can_move ? std::vector{macro} : std::vector<std::string_view>{}};
}

std::vector<std::string_view> identifiers_of(const Clause& clause) {
  if (clause.flag == nullptr) {
    return identifiers_in(clause.text);
  }
  return identifiers_in(macro_of(*clause.flag).empty() ? "" : std::string_view{clause.flag->value});
}

/// Reads one directive, or one whole `#if` group. Nothing once the program's code begins.
std::optional<Clause> read_directives(Lexer& lexer) {
  Clause clause;
  const auto start = lexer.rest().begin();
  bool can_move = true;
  int depth = 0;
  do {
    const std::string_view directive = lexer.next();
    if (!is_directive(directive) || contains(directive, "hdrstop")) {
      return std::nullopt;
    }
    Lexer words = Lexer::within(directive);
    const std::string_view keyword = words.next();
    depth += static_cast<int>(keyword.starts_with("if")) - static_cast<int>(keyword == "endif");
    if (keyword == "define" || keyword == "undef" || keyword == "ifdef" || keyword == "ifndef") {
      clause.macros.push_back(words.next());
    } else if (keyword == "include") {
      clause.has_includes = true;
      clause.includes.push_back(parse_header_name(words.rest()).value_or(Include{"", true}));
    } else if (keyword == "if" || keyword == "elif" || keyword == "pragma" || keyword == "error") {
      can_move = false;
    } else if (keyword != "else" && keyword != "endif") {
      return std::nullopt;
    }
    clause.text = {start, directive.end()};
  } while (depth > 0);
  if (!can_move || clause.has_includes || std::ranges::any_of(clause.macros, is_reserved_macro)) {
    clause.macros.clear();
  }
  return clause;
}

void add_with_links(const SourceFile* file, std::vector<const SourceFile*>& files) {
  if (std::ranges::count(files, file) == 0) {
    files.push_back(file);
    for (const auto& [include, target] : file->links) {
      add_with_links(target, files);
    }
  }
}

/// The program's own headers that `clause` includes, directly or not, by literal names.
std::vector<const SourceFile*> own_files_of(const Clause& clause, const NvrtcInput& input,
                                            const SourceTree& tree) {
  std::vector<const SourceFile*> files;
  const auto& links = tree.files().front().links;
  for (const Include& include : clause.includes) {
    if (const auto copy = input.copies.find(include.name); copy != input.copies.end()) {
      add_with_links(copy->second, files);
    } else if (const auto link = links.find(include); link != links.end()) {
      add_with_links(link->second, files);
    }
  }
  return files;
}

}  // namespace

std::vector<Prefix> Prefix::all_of(const NvrtcInput& input, const SourceTree& tree,
                                   const Roots& roots) {
  std::vector<Clause> clauses;
  clauses.reserve(input.flags.size());
  for (const Flag& flag : input.flags) {
    clauses.push_back(read_flag(flag, input.flags));
  }
  std::vector<std::ptrdiff_t> ends;
  std::ptrdiff_t end = std::ssize(clauses);
  Lexer lexer{input.source};
  while (const auto clause = read_directives(lexer)) {
    clauses.push_back(*clause);
    if (ends.size() + 1 < max_prefixes && !own_files_of(*clause, input, tree).empty()) {
      ends.push_back(end);
    }
    end = clause->has_includes ? std::ssize(clauses) : end;
  }
  ends.push_back(end);

  std::vector<Prefix> prefixes;
  prefixes.reserve(ends.size());
  std::ranges::reverse(ends);
  for (const auto last : ends) {
    prefixes.push_back(Prefix{input, {clauses.begin(), clauses.begin() + last}, tree, roots});
  }
  return prefixes;
}

Prefix::Prefix(const NvrtcInput& input, std::vector<Clause> clauses, const SourceTree& tree,
               const Roots& roots)
    : input_{&input}, clauses_{std::move(clauses)} {
  std::error_code ignored;
  KeyWriter key{"prefix"};
  key.add(fs::current_path(ignored).native());
  for (const Include& include : pre_includes(input.flags)) {
    const auto header = input.headers.find(include.name);
    key.add_large(header != input.headers.end() ? header->second : "");
    has_includes_ = true;
  }
  for (const Clause& clause : clauses_) {
    has_includes_ = has_includes_ || clause.has_includes;
    if (clause.macros.empty()) {
      key.add(clause.text);
    }
    if (std::ranges::any_of(clause.includes, &Include::quoted)) {
      key.add(roots.folders()[Roots::program_folder]);
    }
    for (const SourceFile* file : own_files_of(clause, input, tree)) {
      key.add(file->digest.hex()).add_large(file->text);
    }
  }
  identity_ = key.digest();
}

std::vector<bool> Prefix::choose_kept(const IdentifierSet& mentioned) const {
  std::vector<bool> kept(clauses_.size());
  std::set<std::string_view> in_kept;
  const auto is_needed = [&](std::string_view macro) {
    return mentioned.has(macro) || in_kept.contains(macro);
  };
  for (bool changed = true; std::exchange(changed, false);) {
    for (std::size_t index = 0; index < clauses_.size(); ++index) {
      const Clause& clause = clauses_[index];
      if (!kept[index] &&
          (clause.macros.empty() || std::ranges::any_of(clause.macros, is_needed))) {
        kept[index] = changed = true;
        std::ranges::copy(identifiers_of(clause), std::inserter(in_kept, in_kept.end()));
      }
    }
  }
  return kept;
}

Split Prefix::split(const IdentifierSet& mentioned) const {
  const std::vector<bool> kept = choose_kept(mentioned);
  Split split;
  std::string from_flags;
  std::string in_place;
  auto done = std::string_view{input_->source}.begin();
  for (std::size_t index = 0; index < clauses_.size(); ++index) {
    const Clause& clause = clauses_[index];
    if (!clause.macros.empty()) {
      split.all_macros.insert(hash(clause.text));
    }
    if (!kept[index]) {
      split.moved.insert(clause.macros.begin(), clause.macros.end());
      from_flags += clause.flag != nullptr ? as_directive(*clause.flag) : "";
      continue;
    }
    if (!clause.macros.empty()) {
      split.kept_macros.insert(hash(clause.text));
    }
    if (clause.flag != nullptr) {
      split.flags.push_back(*clause.flag);
    } else {
      split.head.append(clause.text).append("\n");
      in_place.append(std::exchange(done, clause.text.end()), clause.text.begin());
      in_place.append(static_cast<std::size_t>(std::ranges::count(clause.text, '\n')), '\n');
    }
  }
  in_place.append(done, std::string_view{input_->source}.end());

  for (const std::string& macro : split.moved) {
    split.head =
        fmt::format("#define {0} \"{1}\"\n{2}#undef {0}\n", macro, macro_sentinel, split.head);
  }
  split.head += header_stop;
  split.body = from_flags + "#line 1\n" + in_place;
  split.key =
      KeyWriter{"split"}.add(identity_.hex()).add(split.head).add_all(spell(split.flags)).digest();
  return split;
}

}  // namespace kiln::detail
