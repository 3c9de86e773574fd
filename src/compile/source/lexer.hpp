#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kiln::detail {

/// Splits C++ that has not been preprocessed. A token is a word or number, a literal, a whole
/// directive from its `#` on, `::`, or any other single character. It never fails.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_{text} {}

  /// Reads the tokens inside a directive.
  static Lexer within(std::string_view directive);

  /// Empty at the end.
  std::string_view next();

  /// What has not been read, from the next token on.
  std::string_view rest();

 private:
  void skip_blanks(bool within_line);
  void skip_token();
  void skip_quoted(char quote);
  void skip_raw_string();
  void skip_line_comment();

  std::string_view rest_;
  bool at_line_start_ = true;
};

inline bool is_directive(std::string_view token) { return token.size() > 1 && token[0] == '#'; }

/// What follows `#include` or `#include_next`, to the directive's end. Empty for any other token.
std::string_view include_operand(std::string_view token);

/// Visits each token of `text` and of its directives, but for the names of headers.
template <class Visit>
void for_each_token(std::string_view text, Visit visit) {
  Lexer lexer{text};
  for (std::string_view token = lexer.next(); !token.empty(); token = lexer.next()) {
    if (!is_directive(token)) {
      visit(token);
    } else if (!include_operand(token).starts_with('<')) {
      Lexer inner = Lexer::within(token);
      for (std::string_view word = inner.next(); !word.empty(); word = inner.next()) {
        visit(word);
      }
    }
  }
}

/// Calls `visit(directive, first line, last line)`, counting lines from 0.
template <class Visit>
void for_each_directive(std::string_view text, Visit visit) {
  Lexer lexer{text};
  auto counted = text.begin();
  std::size_t line = 0;
  const auto line_at = [&](std::string_view::iterator position) {
    return line +=
           static_cast<std::size_t>(std::count(std::exchange(counted, position), position, '\n'));
  };
  for (std::string_view token = lexer.next(); !token.empty(); token = lexer.next()) {
    if (is_directive(token)) {
      const std::size_t first = line_at(token.begin());
      visit(token, first, line_at(token.end()));
    }
  }
}

/// `text` with the changes made that `for_each_change` reports, in order.
template <class ForEach>
std::string rewrite(std::string_view text, ForEach for_each_change) {
  std::string result;
  auto done = text.begin();
  for_each_change([&](std::string_view part, std::string_view replacement) {
    result.append(done, part.begin()).append(replacement);
    done = part.end();
  });
  return result.append(done, text.end());
}

/// Whether `text` has `__DATE__`, `__TIME__` or `__TIMESTAMP__`.
bool mentions_the_clock(std::string_view text);

using Tokens = std::vector<std::string_view>;

/// All the tokens of `text`. A directive is one token.
inline Tokens tokens_of(std::string_view text) {
  Tokens tokens;
  Lexer lexer{text};
  for (std::string_view token = lexer.next(); !token.empty(); token = lexer.next()) {
    tokens.push_back(token);
  }
  return tokens;
}

}  // namespace kiln::detail
