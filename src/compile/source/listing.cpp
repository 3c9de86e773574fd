// Each line of a listing starts with a key:
//
//     L 12 "path" 1   what follows is from line 12 of path; 1 enters a file, and 2 returns to one
//     N               a line as written
//     S               a line that an #if skipped
//     X               the logical line before, expanded and without comments

#include "compile/source/listing.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "compile/source/lexer.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

struct ExpandedLine {
  std::size_t end;  ///< Where the lines that it replaces end in the written text.
  std::string_view text;
};

struct OwnLines {
  std::string written;
  std::vector<ExpandedLine> expansions;
};

OwnLines own_lines(const ListedFile& top) {
  OwnLines lines;
  bool has_ended = false;  // Kiln's additions follow the program, under names of their own.
  for_each_line(top, [&](const ListedFile& file, const ListedFile::Line& line) {
    has_ended = has_ended || (&file == &top && line.text.starts_with("#line 1 \"__kiln"));
    if (file.origin != Origin::program || line.is_skipped || has_ended) {
      return;
    }
    lines.written.append(line.text).append("\n");
    if (!line.expansion.empty() && !trim(line.expansion).starts_with('#')) {
      lines.expansions.push_back({lines.written.size(), line.expansion});
    }
  });
  return lines;
}

int parenthesis_step(std::string_view token) {
  return static_cast<int>(token == "(") - static_cast<int>(token == ")");
}

/// Removes the tokens that an expansion stands for: the last line of `written`, and those before
/// it that continue into it or that open a macro call which it closes.
void drop_logical_line(std::string_view written, int open_in_expansion, Tokens& tokens) {
  int open = 0;
  do {
    written.remove_suffix(1);
    written = written.substr(0, written.rfind('\n') + 1);
    for (; !tokens.empty() && tokens.back().end() > written.end(); tokens.pop_back()) {
      open += parenthesis_step(tokens.back());
    }
  } while (!tokens.empty() && !written.empty() &&
           (open < open_in_expansion || trim(written).ends_with('\\')));
}

void append_code(const Tokens& tokens, std::string& text) {
  const char* previous_end = nullptr;
  for (const std::string_view token : tokens) {
    if (!is_directive(token)) {
      text.append(std::to_address(token.begin()) == previous_end ? "" : " ").append(token);
      previous_end = std::to_address(token.end());
    }
  }
}

/// Reads lines into `listed` until the listing returns to its includer, or ends.
void read_listed_file(std::string_view& listing, ListedFile& listed) {
  for (int number = 1; !listing.empty() && !listed.is_complete;) {
    std::string_view line = take_until(listing, '\n');
    if (line.starts_with('N') || line.starts_with('S')) {
      listed.lines.push_back({line.substr(1), number++, line.front() == 'S'});
    } else if (consume(line, "X") && !listed.lines.empty()) {
      listed.lines.back().expansion = line;
    } else if (line.starts_with("L ") && line.ends_with("\" 1")) {
      take_until(line, '"');
      const std::string_view path = line.substr(0, line.rfind('"'));
      ListedFile child{path, origin_of_file(path)};
      read_listed_file(listing, child);
      if (path.starts_with("__nv_")) {
        listed.builtins.push_back(std::move(child));
      } else if (listed.lines.empty()) {
        listed.pre_included.push_back(std::move(child));
      } else {
        listed.lines.back().child = std::make_unique<ListedFile>(std::move(child));
      }
    } else if (consume(line, "L ")) {
      listed.is_complete = line.ends_with("\" 2");
      number = parse_integer<int>(take_word(line)).value_or(number);
    }
  }
}

}  // namespace

std::optional<ListedFile> read_listing(std::string_view listing, bool is_precompiled) {
  ListedFile top{"the program"};
  const bool reaches_the_end = contains(listing, "\"__nv_name_map\" 1");
  read_listed_file(listing, top);
  top.is_complete = reaches_the_end;
  const bool saw_builtins =
      is_precompiled ||
      std::ranges::any_of(top.builtins, [](const ListedFile& file) { return !file.lines.empty(); });
  return saw_builtins && listing.empty() ? std::optional{std::move(top)} : std::nullopt;
}

std::string preprocessed_text(const ListedFile& top) {
  const OwnLines lines = own_lines(top);
  const Tokens written = tokens_of(lines.written);
  std::string text;
  auto next = written.begin();
  for (const ExpandedLine& expansion : lines.expansions) {
    const std::string_view before = std::string_view{lines.written}.substr(0, expansion.end);
    const auto last = std::find_if(
        next, written.end(), [&](std::string_view token) { return token.begin() >= before.end(); });
    Tokens kept{std::exchange(next, last), last};
    const Tokens expanded = tokens_of(expansion.text);
    int open = 0;
    for (const std::string_view token : expanded) {
      open += parenthesis_step(token);
    }
    if (!before.empty()) {
      drop_logical_line(before, open, kept);
    }
    append_code(kept, text);
    append_code(expanded, text);
  }
  append_code({next, written.end()}, text);
  return text;
}

}  // namespace kiln::detail
