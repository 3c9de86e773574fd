#include "compile/source/expanded_text.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "compile/source/lexer.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

constexpr std::string_view names_marker = "\"__kiln_names\"";
constexpr std::string_view name_end = "__kiln_name_end";

/// Reads up to the closing quotation mark. Compilers escape odd bytes in octal.
std::string take_file_name(std::string_view& text) {
  std::string name;
  while (!text.empty() && !consume(text, "\"")) {
    if (consume(text, "\\") && text.size() >= 3 && is_digit(text[0])) {
      name += static_cast<char>(((text[0] - '0') * 64) + ((text[1] - '0') * 8) + (text[2] - '0'));
      text.remove_prefix(3);
    } else if (!text.empty()) {
      name += text.front();
      text.remove_prefix(1);
    }
  }
  return name;
}

/// Reads the rest of a `_Pragma("...")`.
std::string_view take_pragma(std::string_view keyword, Lexer& lexer) {
  lexer.next();
  lexer.next();
  const std::string_view last = lexer.next();
  return {keyword.begin(), last.end()};
}

bool has_lasting_effect(std::string_view directive) {
  return LineMarker::parse(directive) || contains(directive, "pack") || contains(directive, "diag");
}

/// What must stay of text that is removed: its line ends, and the directives that last.
std::string remains_of(std::string_view text) {
  std::string remains;
  auto done = text.begin();
  const auto keep_line_ends = [&](std::string_view::iterator end) {
    remains.append(static_cast<std::size_t>(std::count(std::exchange(done, end), end, '\n')), '\n');
  };
  Lexer lexer{text};
  for (std::string_view token = lexer.next(); !token.empty(); token = lexer.next()) {
    token = token == "_Pragma" ? take_pragma(token, lexer) : token;
    if ((is_directive(token) || token.starts_with("_Pragma")) && has_lasting_effect(token)) {
      keep_line_ends(token.begin());
      remains += token;
      done = token.end();
    }
  }
  keep_line_ends(text.end());
  return remains;
}

}  // namespace

std::optional<LineMarker> LineMarker::parse(std::string_view directive) {
  if (!consume(directive, "#line ") && !consume(directive, "# ")) {
    return std::nullopt;
  }
  const auto line = parse_integer<int>(take_word(directive));
  if (!line) {
    return std::nullopt;
  }
  return LineMarker{*line, consume(directive, " \"") ? take_file_name(directive) : "",
                    directive.starts_with(" 1"), directive.starts_with(" 2")};
}

std::string quoted_file_name(std::string_view text) {
  return "\"" +
         replace_all(replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\""), "\n", "\\012") +
         "\"";
}

ExpandedText::ExpandedText(std::string_view text) : text_{text} {
  std::unordered_map<std::string, std::uint32_t> numbers;
  std::vector<std::size_t> open;
  std::uint32_t file = 0;
  std::int64_t line = 1;
  auto counted = text.begin();
  Lexer lexer{text};
  for (std::string_view token = lexer.next(); !token.empty(); token = lexer.next()) {
    line += std::count(std::exchange(counted, token.begin()), token.begin(), '\n');
    if (token == "_Pragma") {
      take_pragma(token, lexer);
    } else if (!is_directive(token)) {
      const auto next = static_cast<std::uint32_t>(tokens_.size() + 1);
      tokens_.push_back({token, next, file, static_cast<int>(line)});
      if (is(next - 1, "([{")) {
        open.push_back(next - 1);
      } else if (is(next - 1, ")]}") && !open.empty()) {
        tokens_[open.back()].after = next;
        open.pop_back();
      }
    } else if (auto marker = LineMarker::parse(token)) {
      line = std::int64_t{marker->line} - 1;
      if (!marker->file.empty()) {
        const auto [known, fresh] = numbers.emplace(marker->file, files_.size());
        file = known->second;
        if (fresh) {
          files_.push_back({marker->file, origin_of_file(marker->file)});
        }
      }
    }
  }
}

bool ExpandedText::is(std::size_t index, std::string_view characters) const {
  const std::string_view token = (*this)[index];
  return token.size() == 1 && characters.find(token.front()) != std::string_view::npos;
}

bool ExpandedText::is_name(std::size_t index) const {
  const std::string_view token = (*this)[index];
  return !token.empty() && (is_word(token.front()) || token.front() == '\\') &&
         !is_digit(token.front()) && !token.ends_with('"');
}

bool ExpandedText::is_member_access(std::size_t index) const {
  return is(index - 1, ".") || (is(index - 1, ">") && is(index - 2, "-"));
}

bool ExpandedText::touches_next(std::size_t index) const {
  return index < size() && offset_of(index) + (*this)[index].size() == offset_of(index + 1);
}

bool ExpandedText::has(std::size_t begin, std::size_t end, std::string_view token) const {
  for (std::size_t at = begin; at < end; ++at) {
    if ((*this)[at] == token) {
      return true;
    }
  }
  return false;
}

std::size_t ExpandedText::offset_of(std::size_t index) const {
  return index < size() ? static_cast<std::size_t>(tokens_[index].text.begin() - text_.begin())
                        : text_.size();
}

void Edits::replace(std::size_t begin, std::size_t end, std::string text) {
  edits_.push_back({begin, std::max(begin, end), std::move(text)});
}

std::string Edits::apply() const {
  std::vector<const Edit*> sorted;
  std::ranges::transform(edits_, std::back_inserter(sorted),
                         [](const Edit& edit) { return &edit; });
  std::ranges::stable_sort(
      sorted, {}, [](const Edit* edit) { return std::pair{edit->begin, edit->end > edit->begin}; });
  const auto end_of = [&](std::size_t index) {
    return index < text_.size() ? text_.offset_of(index) + text_[index].size() : 0;
  };
  const std::string_view text = text_.text();
  std::string result;
  std::size_t done = 0;
  std::size_t next_token = 0;
  for (const Edit* edit : sorted) {
    if (edit->begin < next_token) {
      continue;
    }
    const bool inserts = edit->begin == edit->end;
    const std::size_t begin =
        inserts ? text_.offset_of(edit->begin) : std::max(done, end_of(edit->begin - 1));
    const std::size_t end = inserts ? begin : end_of(edit->end - 1);
    result.append(text.substr(done, begin - done));
    result.append(remains_of(text.substr(begin, end - begin)));
    result.append(" ").append(edit->text).append(" ");
    done = end;
    next_token = edit->end;
  }
  return result.append(text.substr(done));
}

// Two line ends, in case the program's last line ends in a backslash.
std::string name_expression_lines(const std::vector<std::string>& expressions) {
  std::string text = std::string{"\n\n#line 1 "}.append(names_marker).append("\n;\n");
  for (const std::string& expression : expressions) {
    text.append(expression).append("\n").append(name_end).append("\n");
  }
  return text;
}

std::optional<std::vector<std::string>> take_name_expressions(std::string& text) {
  const std::size_t marker = text.find(std::string{" 1 "}.append(names_marker).append("\n"));
  if (marker == std::string::npos) {
    return std::nullopt;
  }
  const std::size_t start = text.rfind('\n', marker) + 1;
  const ExpandedText lines{std::string_view{text}.substr(start)};
  std::vector<std::string> expressions;
  std::string expression;
  for (std::size_t at = 1; at < lines.size(); ++at) {
    if (lines[at] == name_end) {
      expressions.emplace_back(trim(std::exchange(expression, {})));
    } else {
      expression.append(lines[at]).append(lines.touches_next(at) ? "" : " ");
    }
  }
  text.resize(start);
  return expressions;
}

}  // namespace kiln::detail
