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
#include "toolkit/cuda_headers.hpp"

namespace kiln::detail {
namespace {

bool is_programs_own(std::string_view path) {
  const auto within = [&](const std::filesystem::path& folder) {
    return path.starts_with(folder.native() + "/");
  };
  return !path.starts_with("__nv_") && !path.starts_with("__kiln") &&
         std::ranges::none_of(toolkit_include_paths(), within);
}

struct Expansion {
  std::size_t end;  ///< Where the lines that it replaces end in the written text.
  std::string_view text;
};

struct OwnLines {
  std::string written;
  std::vector<Expansion> expansions;
};

OwnLines own_lines(std::string_view listing) {
  OwnLines lines;
  for (bool own = true; !listing.empty();) {
    std::string_view line = take_until(listing, '\n');
    if (consume(line, "L ")) {
      take_until(line, '"');
      own = is_programs_own(line);
    } else if (own && consume(line, "N")) {
      lines.written.append(line).append("\n");
    } else if (own && consume(line, "X") && !trim(line).starts_with('#')) {
      lines.expansions.push_back({lines.written.size(), line});
    }
  }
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

/// Reads lines into `visit` until the listing returns to its includer, or ends.
void read_visit(std::string_view& listing, Visit& visit, bool& saw_builtins) {
  while (!listing.empty() && !visit.is_complete) {
    std::string_view line = take_until(listing, '\n');
    if (line.starts_with('N') || line.starts_with('S')) {
      visit.lines.push_back({line.substr(1), line.front() == 'S'});
    } else if (consume(line, "X") && !visit.lines.empty()) {
      visit.lines.back().expansion = line;
    } else if (line.starts_with("L ") && line.ends_with("\" 1")) {
      take_until(line, '"');
      Visit child{line.substr(0, line.rfind('"'))};
      read_visit(listing, child, saw_builtins);
      if (child.path.starts_with("__nv_")) {
        saw_builtins = saw_builtins || !child.lines.empty();
      } else if (visit.lines.empty()) {
        visit.leading.push_back(std::move(child));
      } else {
        visit.lines.back().child = std::make_unique<Visit>(std::move(child));
      }
    } else {
      visit.is_complete = line.starts_with("L ") && line.ends_with("\" 2");
    }
  }
}

}  // namespace

std::optional<Visit> read_listing(std::string_view listing, bool is_precompiled) {
  Visit top{"the program"};
  bool saw_builtins = is_precompiled;
  const bool reaches_the_end = contains(listing, "\"__nv_name_map\" 1");
  read_visit(listing, top, saw_builtins);
  top.is_complete = reaches_the_end;
  return saw_builtins && listing.empty() ? std::optional{std::move(top)} : std::nullopt;
}

std::string preprocessed_text(std::string_view listing) {
  const OwnLines lines = own_lines(listing);
  const Tokens written = tokens_of(lines.written);
  std::string text;
  auto next = written.begin();
  for (const Expansion& expansion : lines.expansions) {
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
