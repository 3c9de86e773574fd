#include "compile/source/vocabulary.hpp"

#include <array>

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
}

}  // namespace kiln::detail
