#pragma once

#include <string_view>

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

}  // namespace kiln::detail
