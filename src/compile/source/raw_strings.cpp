#include "compile/source/raw_strings.hpp"

#include <map>
#include <set>

#include "compile/source/lexer.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

bool is_raw_string(std::string_view token) {
  const std::size_t quote = token.find('"');
  return quote != std::string_view::npos && token.substr(0, quote).ends_with('R') &&
         contains(token, "(") && contains(token, ")");
}

std::string on_one_line(std::string_view literal) {
  return replace_all(replace_all(literal, "\\\n", ""), "\n", "\\n");
}

/// An ordinary literal with the same prefix and value.
std::string as_ordinary_literal(std::string_view raw) {
  const std::size_t begin = raw.find('(') + 1;
  std::string literal = std::string{raw.substr(0, raw.find('"') - 1)} + '"';
  for (const char letter : raw.substr(begin, raw.rfind(')') - begin)) {
    if (letter == '\n' || letter == '\\' || letter == '"' || letter == '?') {
      literal += '\\';
    }
    literal += letter == '\n' ? 'n' : letter;
  }
  return literal + '"';
}

}  // namespace

std::string with_raw_strings_restored(std::string expanded, const ListedFile& top) {
  if (!contains(expanded, "R\"")) {
    return expanded;
  }
  std::string written;
  for_each_line(top, [&](const ListedFile&, const ListedFile::Line& line) {
    if (!line.is_skipped) {
      written.append(line.text).append("\n");
    }
  });
  std::map<std::string, std::set<std::string_view>, std::less<>> originals;
  for_each_token(written, [&](std::string_view token) {
    if (is_raw_string(token)) {
      originals[on_one_line(token)].insert(token);
    }
  });
  return rewrite(expanded, [&](const auto& replace) {
    for (const std::string_view token : tokens_of(expanded)) {
      const auto found = is_raw_string(token) ? originals.find(token) : originals.end();
      if (found == originals.end()) {
        continue;
      }
      if (found->second.size() > 1) {
        fail(
            "the raw string {} differs from another only in how its line breaks are written, which "
            "NVRTC's preprocessor loses; give one of them another delimiter",
            token);
      }
      if (*found->second.begin() != token) {
        replace(token, as_ordinary_literal(*found->second.begin()));
      }
    }
  });
}

}  // namespace kiln::detail
