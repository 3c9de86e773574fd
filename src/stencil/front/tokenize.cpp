#include <algorithm>
#include <bit>

#include "stencil/front/syntax.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

struct Character {
  unsigned code;
  std::size_t size;  ///< 0 if the bytes are not UTF-8.
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size == 0) {
    return {lead, 1};
  }
  unsigned code = lead & (0x7fU >> size);
  bool valid = size >= 2 && size <= std::min<std::size_t>(4, text.size());
  for (const char c : text.substr(1, size - 1)) {
    valid = valid && (c & 0xc0) == 0x80;
    code = (code << 6) | (c & 0x3f);
  }
  return valid ? Character{code, size} : Character{lead, 0};
}

/// Takes all beyond ASCII for a letter, but for the blocks of spaces, punctuation and operators.
bool is_letter(Character character) {
  const unsigned code = character.code;
  if (code < 0x80) {
    return is_word(static_cast<char>(code)) && code != '$';
  }
  return character.size > 0 && (code >= 0xc0 || code == 0xb5) && code != 0xd7 && code != 0xf7 &&
         (code < 0x2000 || (code >= 0x2080 && code < 0x20a0) || code > 0x303f) &&
         (code < 0xfe00 || code > 0xffff);
}

/// The length of a name, or of a number with any letters that are stuck to it.
std::size_t word_size(std::string_view text, bool is_number) {
  std::size_t size = 0;
  while (size < text.size()) {
    const char c = text[size];
    const bool in_number =
        is_number && (c == '.' || ((c == '+' || c == '-') && (text[size - 1] | 0x20) == 'e'));
    const Character character = first_character(text.substr(size));
    if (!in_number && !is_letter(character)) {
      break;
    }
    size += character.size;
  }
  return size;
}

std::size_t symbol_size(std::string_view text) {
  for (const char* pair :
       {"**", "<=", ">=", "==", "!=", "&&", "||", "+=", "-=", "*=", "/=", "//", "/*", "<<", ">>"}) {
    if (text.starts_with(pair)) {
      return 2;
    }
  }
  return contains("+-*/%<>=!?:,()[]{}^&|~", text.substr(0, 1)) ? 1 : 0;
}

std::string_view hint_for(std::string_view symbol) {
  if (symbol == "^") {
    return "write a power as a**b";
  }
  if (symbol == "//" || symbol == "/*") {
    return "a comment starts with #, and whole division is floor(a / b)";
  }
  if (symbol == "&" || symbol == "|" || symbol == "~" || symbol == "<<" || symbol == ">>") {
    return "there are no bit operators; use &&, ||, ! or %";
  }
  return "";
}

/// Whether the last token is an operator or a comma, so that its line goes on.
bool is_unfinished(const std::vector<Token>& tokens) {
  return !tokens.empty() && tokens.back().kind == Token::Kind::symbol &&
         !contains(")]}", tokens.back().text);
}

Token read_token(std::string_view text, Position position, std::string_view file) {
  const Character first = first_character(text);
  const bool is_number =
      is_digit(text[0]) || (text.size() > 1 && text[0] == '.' && is_digit(text[1]));
  if (is_number || is_letter(first)) {
    const std::string_view word = text.substr(0, word_size(text, is_number));
    if (word.size() > max_name_size) {
      fail_at(file, position, "a name or number may have {} bytes, but this has {}", max_name_size,
              word.size());
    }
    return {is_number ? Token::Kind::number : Token::Kind::name, word, position};
  }
  const std::string_view symbol = text.substr(0, symbol_size(text));
  if (first.size == 0) {
    fail_at(file, position, "the byte 0x{:02x} is not UTF-8; save the text as UTF-8", first.code);
  }
  if (symbol.empty()) {
    fail_at(file, position, "the character {}(U+{:04X}) has no meaning here",
            first.code > ' ' ? fmt::format("{} ", text.substr(0, first.size)) : "", first.code);
  }
  if (const std::string_view hint = hint_for(symbol); !hint.empty()) {
    fail_at(file, position, "{} is not an operator: {}", symbol, hint);
  }
  return {Token::Kind::symbol, symbol, position};
}

}  // namespace

std::vector<Token> tokenize(std::string_view text, std::string_view file) {
  if (text.size() > max_stencil_size) {
    fail_at(file, {}, "the text has {} bytes, but the limit is {}", text.size(), max_stencil_size);
  }
  std::vector<Token> tokens;
  Position position;
  int depth = 0;
  for (text = without_byte_order_mark(text); !text.empty();) {
    std::string_view part = text.substr(0, text.starts_with("\r\n") ? 2 : 1);
    const bool ends_line = part.ends_with('\n') || part == "\r";
    if (part == "#") {
      part = text.substr(0, text.find_first_of("\r\n"));
    } else if (part == ";" || (ends_line && depth <= 0 && !is_unfinished(tokens))) {
      tokens.push_back({Token::Kind::separator, part, position});
    } else if (!is_space(part.front())) {
      part = tokens.emplace_back(read_token(text, position, file)).text;
      depth += static_cast<int>(part == "(" || part == "[") -
               static_cast<int>(part == ")" || part == "]");
    }
    text.remove_prefix(part.size());
    position.column +=
        static_cast<int>(std::ranges::count_if(part, [](char c) { return (c & 0xc0) != 0x80; }));
    position = ends_line ? Position{position.line + 1, 1} : position;
  }
  tokens.push_back({Token::Kind::end, "", position});
  return tokens;
}

}  // namespace kiln::detail
