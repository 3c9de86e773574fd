#pragma once

#include <kiln/buffer.hpp>
#include <string>
#include <variant>
#include <vector>

namespace fusion {

using Array = kiln::Buffer<float>;

/// Arithmetic on whole arrays, which is only written down here.
struct Expression {
  Expression(const Array& array) : text{"$"}, operands{array} {}
  Expression(float number) : text{"$"}, operands{number} {}

  /// `before`, the arguments with `between` them, and a closing parenthesis.
  Expression(std::string before, const std::vector<Expression>& arguments, const char* between)
      : text{std::move(before)} {
    for (const Expression& argument : arguments) {
      text += (&argument == &arguments.front() ? "" : between) + argument.text;
      operands.insert(operands.end(), argument.operands.begin(), argument.operands.end());
    }
    text += ")";
  }

  /// C++, with a `$` for each operand. Numbers are operands too, so a new one needs no new kernel.
  std::string text;
  std::vector<std::variant<float, Array>> operands;
};

inline Expression operator+(const Expression& a, const Expression& b) {
  return {"(", {a, b}, " + "};
}
inline Expression operator-(const Expression& a, const Expression& b) {
  return {"(", {a, b}, " - "};
}
inline Expression operator*(const Expression& a, const Expression& b) {
  return {"(", {a, b}, " * "};
}
inline Expression operator/(const Expression& a, const Expression& b) {
  return {"(", {a, b}, " / "};
}
inline Expression max(const Expression& a, const Expression& b) { return {"fmaxf(", {a, b}, ", "}; }
inline Expression exp(const Expression& a) { return {"expf(", {a}, ""}; }
inline Expression sqrt(const Expression& a) { return {"sqrtf(", {a}, ""}; }

/// How a reduction combines two values: C++ in `a` and `b`, associative and commutative.
struct Operator {
  std::string text;
  float identity = 0;
};

}  // namespace fusion
