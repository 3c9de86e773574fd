#include "compile/source/depth.hpp"

#include <algorithm>
#include <vector>

#include "compile/source/lexer.hpp"
#include "support/fail.hpp"
#include "support/large_stack.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t max_brackets = 10'000;
constexpr std::size_t max_operators = 500'000;

// NVRTC's front end recurses. These are a third more than the most that it was seen to take.
constexpr std::size_t stack_for_bracket = std::size_t{8} << 10;
constexpr std::size_t stack_for_operator = std::size_t{3} << 10;

/// Counts the brackets that are open and the operators within them, which bound how deeply the
/// front end recurses.
class DepthGauge {
 public:
  DepthGauge(std::string_view text, std::string_view name, std::size_t stack)
      : text_{text}, name_{name}, stack_{stack} {}

  void read(Lexer lexer) {
    std::string_view previous;
    for (std::string_view token = lexer.next(); !token.empty(); token = lexer.next()) {
      if (is_directive(token)) {
        DepthGauge{text_, name_, stack_}.read(Lexer::within(token));
        continue;
      }
      if (previous == "," || ((previous == ";" || previous == "}") && token != "else")) {
        operators_ = outer_operators_.empty() ? 0 : outer_operators_.back();
      }
      take(token);
      check(previous = token);
    }
  }

 private:
  void take(std::string_view token) {
    if (token == "(" || token == "[" || token == "{") {
      outer_operators_.push_back(operators_);
    } else if (token == ")" || token == "]" || token == "}") {
      if (!outer_operators_.empty()) {
        operators_ = outer_operators_.back();
        outer_operators_.pop_back();
      }
    } else if ((token.size() == 1 && !is_word(token[0])) || token == "else") {
      ++operators_;
    }
  }

  void check(std::string_view token) const {
    const std::size_t brackets = outer_operators_.size();
    if (brackets > max_brackets) {
      refuse(token, fmt::format("more than {} brackets are open", max_brackets));
    }
    if (operators_ > max_operators) {
      refuse(token, fmt::format("one statement has more than {} operators", max_operators));
    }
    if ((brackets * stack_for_bracket) + (operators_ * stack_for_operator) > stack_) {
      refuse(token, fmt::format("this process's limits leave the compiler a stack of only {} KiB",
                                stack_ >> 10));
    }
  }

  [[noreturn]] void refuse(std::string_view token, std::string_view reason) const {
    fail("{} is nested too deeply on line {}: {}; split it into several statements", name_,
         std::count(text_.begin(), token.begin(), '\n') + 1, reason);
  }

  std::string_view text_;
  std::string_view name_;
  std::size_t stack_;
  std::size_t operators_ = 0;
  std::vector<std::size_t> outer_operators_;
};

}  // namespace

void check_depth(std::string_view text, std::string_view name) {
  DepthGauge{text, name, stack_size()}.read(Lexer{text});
}

}  // namespace kiln::detail
