#include "compile/source/macro_growth.hpp"

#include <algorithm>
#include <unordered_map>

#include "compile/source/lexer.hpp"
#include "support/large_stack.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

/// Upper bounds on how much some text grows when its macros are expanded.
struct Growth {
  double added = 0;   ///< The tokens that it gains.
  double copies = 1;  ///< For a macro, how often it repeats its arguments.
};

class MacroGrowth {
 public:
  void add_definitions(std::string_view text) {
    Lexer lexer{text};
    for (std::string_view token = lexer.next(); !token.empty(); token = lexer.next()) {
      if (Lexer inner = Lexer::within(token); is_directive(token) && inner.next() == "define") {
        const std::string_view name = inner.next();
        macros_[name].definitions.push_back(token);
      }
    }
  }

  bool is_empty() const { return macros_.empty(); }

  /// A macro's body gains all of its tokens, and other text only what its macros bring.
  Growth of_text(Lexer lexer, const Tokens& parameters, bool is_body) {
    Growth growth{0, 0};
    std::vector<double> copies{1};
    double next_copies = 1;
    for (std::string_view token = lexer.next(); !token.empty(); token = lexer.next()) {
      const Growth own = of_macro(token);
      growth.added += (copies.back() * (1 + own.added)) - (is_body ? 0 : 1);
      growth.copies += std::ranges::count(parameters, token) > 0 ? copies.back() : 0;
      if (token == "(") {
        copies.push_back(copies.back() * next_copies);
      } else if (token == ")" && copies.size() > 1) {
        copies.pop_back();
      }
      next_copies = own.copies;
    }
    growth.copies = std::max(growth.copies, next_copies);  // It may end in another macro's name.
    return growth;
  }

 private:
  struct Macro {
    std::vector<std::string_view> definitions;  ///< Whole directives.
    Growth growth;
  };

  Growth of_macro(std::string_view name) {
    const auto found = macros_.find(name);
    if (found == macros_.end()) {
      return {};
    }
    Macro& macro = found->second;
    for (const std::string_view directive : std::exchange(macro.definitions, {})) {
      Lexer lexer = Lexer::within(directive);
      lexer.next();
      const auto after_name = lexer.next().end();
      Tokens parameters;
      for (bool is_in_list = after_name != directive.end() && *after_name == '('; is_in_list;) {
        const std::string_view token = lexer.next();
        is_in_list = !token.empty() && token != ")";
        if (is_in_list && (is_word(token[0]) || token == ".")) {
          parameters.push_back(token == "." ? "__VA_ARGS__" : token);
        }
      }
      const Growth own = of_text(lexer, parameters, true);
      macro.growth = {std::max(macro.growth.added, own.added),
                      std::max(macro.growth.copies, own.copies)};
    }
    return macro.growth;
  }

  std::unordered_map<std::string_view, Macro> macros_;
};

}  // namespace

bool macros_may_nest_deeply(const SourceTree& tree) {
  MacroGrowth macros;
  for (const SourceFile& file : tree.files()) {
    macros.add_definitions(file.text);
  }
  const auto most = static_cast<double>(stack_size() >> 14);
  return !macros.is_empty() && std::ranges::any_of(tree.files(), [&](const SourceFile& file) {
    return !(macros.of_text(Lexer{file.text}, {}, false).added <= most);  // It may have overflowed.
  });
}

}  // namespace kiln::detail
