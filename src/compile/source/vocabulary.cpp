#include "compile/source/vocabulary.hpp"

#include <array>

#include "compile/source/includes.hpp"
#include "compile/source/lexer.hpp"
#include "support/text.hpp"

namespace kiln::detail {

void Vocabulary::add(std::string_view text) {
  std::array<std::string_view, 4> before{};  // The latest first.
  bool in_typedef = false;
  for_each_token(text, [&](std::string_view token) {
    if (is_word(token.front()) && !is_digit(token.front()) && !words_.contains(token)) {
      words_.emplace(token);
    }
    if (before[0] == "::" && before[1] == "std" && (before[2] != "::" || before[3] != "cuda")) {
      from_std_.emplace(token);
    } else if (before[0] == "std" && before[1] == "namespace") {
      (before[2] == "using" ? uses_namespace_std_ : opens_namespace_std_) = true;
    } else if ((token == ";" && in_typedef) || (token == "=" && before[1] == "using")) {
      own_types_.emplace(before[0]);
    }
    in_typedef = token == "typedef" || (in_typedef && token != ";");
    before = {token, before[0], before[1], before[2]};
  });
  for_each_directive(text, [&](std::string_view directive, std::size_t /*first*/,
                               std::size_t /*last*/) { add_directive(directive); });
}

void Vocabulary::add_directive(std::string_view directive) {
  Lexer words = Lexer::within(directive);
  const std::string_view keyword = words.next();
  if (auto include = parse_include(directive)) {
    includes_.insert(std::move(include->name));
  } else if (keyword == "undef") {
    undefined_.emplace(words.next());
  } else if (is_among(keyword, "define if ifdef ifndef elif")) {
    for (std::string_view word = words.next(); !word.empty(); word = words.next()) {
      (keyword == "define" ? in_macros_ : tested_).emplace(word);
    }
  }
}

}  // namespace kiln::detail
