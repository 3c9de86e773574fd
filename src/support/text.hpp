#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::detail {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/// Whether `c` can be part of an identifier, counting every byte of a non-ASCII character.
inline bool is_word(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' ||
         static_cast<unsigned char>(c) >= 0x80;
}

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Whether `word` is one of `words`, which single spaces separate.
bool is_among(std::string_view word, std::string_view words);

std::string_view trim(std::string_view text);
std::string_view without_byte_order_mark(std::string_view text);

/// Removes `prefix` from `text`, if it is there.
bool consume(std::string_view& text, std::string_view prefix);
/// Removes and returns what comes before the next `separator`, and removes that too.
std::string_view take_until(std::string_view& text, char separator);
/// Removes and returns the identifier or number at the start, if any.
std::string_view take_word(std::string_view& text);

std::string join(std::span<const std::string> parts, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// The number, if that is all that `text` holds.
template <class Integer>
std::optional<Integer> parse_integer(std::string_view text) {
  Integer value{};
  const char* const first = std::to_address(text.begin());
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(first, last, value);
  return error == std::errc{} && end == last ? std::optional{value} : std::nullopt;
}

/// Pointers into `strings`, for C interfaces.
std::vector<const char*> c_strings(std::span<const std::string> strings);

}  // namespace kiln::detail
