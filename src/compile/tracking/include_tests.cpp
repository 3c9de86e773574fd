#include "compile/tracking/include_tests.hpp"

#include <algorithm>
#include <list>

#include "compile/source/lexer.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

std::string join_tokens(std::string_view text) {
  std::string joined;
  for_each_token(text, [&](std::string_view token) { joined += token; });
  return joined;
}

}  // namespace

bool IncludeTests::Directive::passes_on(std::string_view operand) const {
  Lexer words{operand};
  const std::string name{words.next()};
  // With several parameters, the first argument need not be the header.
  return parameters.size() == 1 && parameters.contains(name) && words.next() == ")";
}

void IncludeTests::add(std::string_view directive, const Place& file) {
  Lexer words = Lexer::within(directive);
  const std::string_view keyword = words.next();
  if (keyword == "if" || keyword == "elif") {
    directives_.push_back({{}, {}, std::string{words.rest()}, file});
  } else if (keyword == "define") {
    const std::string_view name = words.next();
    Directive definition{std::string{name}, {}, {}, file};
    if (name.end() != directive.end() && *name.end() == '(') {
      for (std::string_view token = words.next(); !token.empty() && token != ")";
           token = words.next()) {
        if (token == "." || is_word(token.front())) {
          definition.parameters.emplace(token == "." ? "__VA_ARGS__" : token);
        }
      }
    }
    definition.text = words.rest();
    directives_.push_back(std::move(definition));
  }
}

void IncludeTests::add_flags(const Flags& flags) {
  for (const Flag& flag : flags) {
    if (flag.kind == Flag::Kind::define) {
      add(trim(as_directive(flag)), {});
    }
  }
}

// The words between angle brackets are macro-expanded too, if a macro has forwarded them.
void IncludeTests::add_with_expansions(const Test& test, int depth,
                                       std::vector<Test>& tests) const {
  tests.push_back(test);
  const std::string_view name = test.include.name;
  for_each_token(test.include.quoted || depth >= 4 ? "" : name, [&](std::string_view word) {
    for (const Directive& definition : directives_) {
      if (definition.macro == word && trim(definition.text) != word) {
        const std::string expanded =
            rewrite(name, [&](auto change) { change(word, join_tokens(definition.text)); });
        add_with_expansions({{expanded}, test.asker}, depth + 1, tests);
      }
    }
  });
}

bool IncludeTests::resolve(std::string_view operand, const Directive& user, int depth,
                           std::vector<Test>& tests) const {
  if (const auto include = parse_header_name(operand)) {
    bool is_built = false;
    for_each_token(include->name, [&](std::string_view word) {
      is_built = is_built || (!include->quoted && user.parameters.contains(std::string{word}));
    });
    add_with_expansions({*include, user.macro.empty() ? std::optional{user.file} : std::nullopt}, 0,
                        tests);
    return !is_built;
  }
  Lexer words{operand};
  const std::string_view name = words.next();
  const std::string_view after = words.next();
  bool resolved =
      depth < 16 && (after.empty() || after == ")") && !user.parameters.contains(std::string{name});
  for (const Directive& definition : directives_) {
    resolved =
        resolved && (definition.macro != name || resolve(definition.text, user, depth + 1, tests));
  }
  return resolved;
}

std::optional<std::vector<IncludeTests::Test>> IncludeTests::tests() const {
  std::vector<Test> tests;
  std::list<std::string> testers{"__has_include", "__has_include_next"};
  const auto add_tester = [&](const std::string& macro) {
    if (std::ranges::count(testers, macro) == 0) {
      testers.push_back(macro);
    }
  };
  for (const std::string& tester : testers) {  // The list grows meanwhile.
    for (const Directive& directive : directives_) {
      Lexer words{contains(directive.text, tester) ? std::string_view{directive.text} : ""};
      for (std::string_view token = words.next(); !token.empty(); token = words.next()) {
        if (token != tester) {
          continue;
        }
        const std::string_view bracket = words.next();
        const std::string_view operand = words.rest();
        if (!directive.macro.empty() && (bracket.empty() || directive.passes_on(operand))) {
          add_tester(directive.macro);
        } else if (bracket == "(" && !resolve(operand, directive, 0, tests)) {
          return std::nullopt;
        }
      }
    }
  }
  return tests;
}

}  // namespace kiln::detail
