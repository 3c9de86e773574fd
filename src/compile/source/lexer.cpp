#include "compile/source/lexer.hpp"

#include <algorithm>
#include <string>

#include "support/text.hpp"

namespace kiln::detail {
namespace {

bool consume_continuation(std::string_view& text) {
  return consume(text, "\\\n") || consume(text, "\\\r\n");
}

void skip_past(std::string_view& text, std::string_view end) {
  text.remove_prefix(std::min(text.size(), text.find(end)));
  consume(text, end);
}

}  // namespace

std::string_view include_operand(std::string_view token) {
  if (!is_directive(token)) {
    return {};
  }
  Lexer words = Lexer::within(token);
  return is_among(words.next(), "include include_next") ? words.rest() : "";
}

bool mentions_the_clock(std::string_view text) {
  return contains(text, "__TIME__") || contains(text, "__DATE__") ||
         contains(text, "__TIMESTAMP__");
}

Lexer Lexer::within(std::string_view directive) {
  Lexer lexer{directive.substr(1)};
  lexer.at_line_start_ = false;
  return lexer;
}

std::string_view Lexer::next() {
  const std::string_view start = rest();
  if (at_line_start_ && consume(rest_, "#")) {
    for (skip_blanks(true); !rest_.empty() && rest_.front() != '\n'; skip_blanks(true)) {
      skip_token();
    }
  } else if (!rest_.empty()) {
    skip_token();
  }
  at_line_start_ = false;
  return start.substr(0, start.size() - rest_.size());
}

std::string_view Lexer::rest() {
  skip_blanks(false);
  return rest_;
}

void Lexer::skip_blanks(bool within_line) {
  while (!rest_.empty() && !(within_line && rest_.front() == '\n')) {
    if (is_space(rest_.front())) {
      at_line_start_ = at_line_start_ || rest_.front() == '\n';
      rest_.remove_prefix(1);
    } else if (consume(rest_, "//")) {
      skip_line_comment();
    } else if (consume(rest_, "/*")) {
      skip_past(rest_, "*/");
    } else if (!consume_continuation(rest_)) {
      return;
    }
  }
}

void Lexer::skip_token() {
  const char first = rest_.front();
  const std::string_view word = take_word(rest_);
  if (is_digit(first)) {
    while (rest_.size() > 1 && (rest_[0] == '\'' || rest_[0] == '.') && is_word(rest_[1])) {
      rest_.remove_prefix(1);
      take_word(rest_);
    }
  } else if (word == "R" || word == "LR" || word == "uR" || word == "UR" || word == "u8R") {
    skip_raw_string();
  } else if (word.empty() && !consume(rest_, "::")) {
    rest_.remove_prefix(1);
    if (first == '"' || first == '\'') {
      skip_quoted(first);
    }
  }
}

// An apostrophe in a skipped group or after #error opens no literal, so a line ends one.
void Lexer::skip_quoted(char quote) {
  while (!rest_.empty() && rest_.front() != '\n' && !consume(rest_, {&quote, 1})) {
    if (!consume_continuation(rest_)) {
      rest_.remove_prefix(rest_.front() == '\\' && rest_.size() > 1 ? 2 : 1);
    }
  }
}

void Lexer::skip_raw_string() {
  if (consume(rest_, "\"")) {
    const std::string end = ")" + std::string{take_until(rest_, '(')} + "\"";
    skip_past(rest_, end);
  }
}

void Lexer::skip_line_comment() {
  while (!rest_.empty() && rest_.front() != '\n') {
    if (!consume_continuation(rest_)) {
      rest_.remove_prefix(1);
    }
  }
}

}  // namespace kiln::detail
