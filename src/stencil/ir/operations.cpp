#include "stencil/ir/operations.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace kiln::detail::ir {
namespace {

using enum Typing;

constexpr int slow = routine_cost;

Number remainder_of(Number dividend, Number divisor) {
  const Number rest = std::fmod(dividend, divisor);
  return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

Number clamp_of(Number value, Number low, Number high) {
  const Number raised = value < low || std::isnan(low) ? low : value;
  return raised > high || std::isnan(high) ? high : raised;
}

template <Number (*function)(Number)>
constexpr Operation unary(std::string_view name, std::string_view derivative, int cost = slow,
                          bool is_discontinuous = false) {
  const auto apply = [](const Number* x) { return function(x[0]); };
  return {name, "()", 1, real, "", cost, is_discontinuous, apply, derivative};
}

template <Number (*function)(Number, Number)>
constexpr Operation binary(std::string_view name, std::string_view derivatives, int cost = slow,
                           bool is_discontinuous = false) {
  const auto apply = [](const Number* x) { return function(x[0], x[1]); };
  return {name, "()", 2, real, "", cost, is_discontinuous, apply, derivatives};
}

// Equal operands share the derivative.
constexpr std::string_view of_min =
    "{0} == {1} ? 0.5 : {0} < {1} || isnan({1}); {0} == {1} ? 0.5 : {1} < {0} || isnan({0})";
constexpr std::string_view of_max =
    "{0} == {1} ? 0.5 : {0} > {1} || isnan({1}); {0} == {1} ? 0.5 : {1} > {0} || isnan({0})";
constexpr std::string_view of_remainder = "1; ({r} - {0}) / {1}";

constexpr auto table = std::to_array<Operation>({
    {"number", "", 0, own, "", 0, false, nullptr},
    {"whole", "", 0, own, "", 0, false, nullptr},
    {"scalar", "", 0, own, "", 0, false, nullptr},
    {"index", "()", 1, own, "", 1, false, nullptr},
    {"extent", "()", 1, own, "", 0, false, nullptr},
    {"step", "()", 0, own, "", 0, false, nullptr},
    {"series", "", 0, own, "", 0, false, nullptr},
    {"field", "", 0, own, "", 0, false, nullptr},
    {"update", "", 2, own, "", 0, false, nullptr},
    {"temporary", "", 1, own, "", 0, false, nullptr},
    {"read", "", 1, own, "", 0, false, nullptr},
    {"gather", "", 1, own, "", 0, false, nullptr},
    {"scatter", "", 2, own, "", 0, false, nullptr},
    {"scatter_add", "", 2, own, "", 0, false, nullptr},
    {"sum", "", 0, widest, "", 0, false, nullptr},
    {"to_real", "", 1, real, "{}", 0, false, [](const Number* x) -> Number { return x[0]; }, "1"},
    {"convert", "", 1, own, "", 2, false, nullptr},
    {"power", "", 2, own, "power<{1}>({0})", 1, false,
     [](const Number* x) -> Number { return std::pow(x[0], x[1]); },
     "{1} == 0 ? 0 : {1} * {0} ** ({1} - 1); 0"},
    {"low_bits", "", 2, widest, "({} & ({} - 1))", 1, true,
     [](const Number* x) -> Number { return remainder_of(x[0], x[1]); }, "0; 0"},
    {"negate", "-", 1, widest, "(-{})", 0, false, [](const Number* x) -> Number { return -x[0]; },
     "-1"},
    {"not", "!", 1, logical, "({} == 0 ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return x[0] == 0; }, "0"},
    {"add", "+", 2, widest, "({} + {})", 1, false,
     [](const Number* x) -> Number { return x[0] + x[1]; }, "1; 1"},
    {"subtract", "-", 2, widest, "({} - {})", 1, false,
     [](const Number* x) -> Number { return x[0] - x[1]; }, "1; -1"},
    {"multiply", "*", 2, widest, "({} * {})", 1, false,
     [](const Number* x) -> Number { return x[0] * x[1]; }, "{1}; {0}"},
    {"divide", "/", 2, real, "({} / {})", slow, false,
     [](const Number* x) -> Number { return x[0] / x[1]; }, "1 / {1}; -{r} / {1}"},
    {"modulo", "%", 2, widest, "", slow, true,
     [](const Number* x) -> Number { return remainder_of(x[0], x[1]); }, of_remainder},
    {"less", "<", 2, comparison, "({} < {} ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return x[0] < x[1]; }, "0; 0"},
    {"less_equal", "<=", 2, comparison, "({} <= {} ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return x[0] <= x[1]; }, "0; 0"},
    {"greater", ">", 2, comparison, "({} > {} ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return x[0] > x[1]; }, "0; 0"},
    {"greater_equal", ">=", 2, comparison, "({} >= {} ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return x[0] >= x[1]; }, "0; 0"},
    {"equal", "==", 2, comparison, "({} == {} ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return x[0] == x[1]; }, "0; 0"},
    {"not_equal", "!=", 2, comparison, "({} != {} ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return x[0] != x[1]; }, "0; 0"},
    {"and", "&&", 2, logical, "({} != 0 && {} != 0 ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return x[0] != 0 && x[1] != 0; }, "0; 0"},
    {"or", "||", 2, logical, "({} != 0 || {} != 0 ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return x[0] != 0 || x[1] != 0; }, "0; 0"},
    {"select", "?", 3, own, "({} != 0 ? {} : {})", 1, false,
     [](const Number* x) -> Number { return x[0] != 0 ? x[1] : x[2]; },
     "0; if {0} != 0; if {0} == 0"},
    {"min", "()", 2, widest, "least({}, {})", 1, false,
     [](const Number* x) -> Number { return std::fmin(x[0], x[1]); }, of_min},
    {"max", "()", 2, widest, "greatest({}, {})", 1, false,
     [](const Number* x) -> Number { return std::fmax(x[0], x[1]); }, of_max},
    {"pow", "()", 2, real, "", slow, false,
     [](const Number* x) -> Number { return std::pow(x[0], x[1]); },
     "{1} == 0 ? 0 : {1} * pow({0}, {1} - 1); {0} == 0 ? 0 : {r} * log({0})"},
    {"imaginary", "", 1, real, "", 0, false, nullptr},
    {"real", "()", 1, widest, "", 0, false, nullptr, "1"},
    {"imag", "()", 1, widest, "", 0, false, nullptr, "0"},
    {"conj", "()", 1, widest, "", 0, false, nullptr, "1"},
    {"abs", "()", 1, widest, "magnitude({})", 1, false,
     [](const Number* x) -> Number { return std::fabs(x[0]); }, "sign({0})"},
    {"sign", "()", 1, widest, "sign_of({})", 3, true,
     [](const Number* x) -> Number { return x[0] > 0   ? 1
                                            : x[0] < 0 ? -1
                                                       : x[0] + 0; }, "0"},
    {"clamp", "()", 3, widest, "clamped({}, {}, {})", 4, false,
     [](const Number* x) -> Number { return clamp_of(x[0], x[1], x[2]); },
     "if {0} >= {1} && {0} <= {2}; if {0} < {1} && {1} <= {2}; if max({0}, {1}) > {2}"},
    {"rsqrt", "()", 1, real, "", slow, false,
     [](const Number* x) -> Number { return 1 / std::sqrt(x[0]); }, "-{r} / (2 * {0})"},
    {"fma", "()", 3, real, "", 1, false,
     [](const Number* x) -> Number { return std::fma(x[0], x[1], x[2]); }, "{1}; {0}; 1"},
    {"isfinite", "()", 1, test, "(isfinite({}) ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return std::isfinite(x[0]); }, "0"},
    {"isinf", "()", 1, test, "(isinf({}) ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return std::isinf(x[0]); }, "0"},
    {"isnan", "()", 1, test, "(isnan({}) ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return std::isnan(x[0]); }, "0"},
    binary<std::atan2>("atan2", "{1} / ({0}**2 + {1}**2); -{0} / ({0}**2 + {1}**2)", slow, true),
    binary<std::copysign>("copysign", "sign({0}) * copysign(1, {1}); 0", 1, true),
    binary<std::fmax>("fmax", of_max, 1),
    binary<std::fmin>("fmin", of_min, 1),
    binary<std::fmod>("fmod", of_remainder, slow, true),
    binary<std::hypot>("hypot", "{r} == 0 ? 0 : {0} / {r}; {r} == 0 ? 0 : {1} / {r}"),
    unary<std::fabs>("fabs", "sign({0})", 1),
    unary<std::ceil>("ceil", "0", 4, true),
    unary<std::floor>("floor", "0", 4, true),
    unary<std::rint>("rint", "0", 4, true),
    unary<std::round>("round", "0", 4, true),
    unary<std::trunc>("trunc", "0", 4, true),
    unary<std::acos>("acos", "-rsqrt(1 - {0}**2)"),
    unary<std::acosh>("acosh", "rsqrt({0}**2 - 1)"),
    unary<std::asin>("asin", "rsqrt(1 - {0}**2)"),
    unary<std::asinh>("asinh", "1 / hypot({0}, 1)"),
    unary<std::atan>("atan", "1 / (1 + {0}**2)"),
    unary<std::atanh>("atanh", "1 / (1 - {0}**2)"),
    unary<std::cbrt>("cbrt", "1 / (3 * {r}**2)"),
    unary<std::cos>("cos", "-sin({0})"),
    unary<std::cosh>("cosh", "sinh({0})"),
    unary<std::erf>("erf", "1.1283791670955126 * exp(-{0}**2)"),
    unary<std::erfc>("erfc", "-1.1283791670955126 * exp(-{0}**2)"),
    unary<std::exp>("exp", "{r}"),
    unary<std::exp2>("exp2", "log(2) * {r}"),
    unary<std::expm1>("expm1", "exp({0})"),
    unary<std::lgamma>("lgamma", ""),
    unary<std::log>("log", "1 / {0}"),
    unary<std::log10>("log10", "1 / (log(10) * {0})"),
    unary<std::log1p>("log1p", "1 / (1 + {0})"),
    unary<std::log2>("log2", "1 / (log(2) * {0})"),
    unary<std::sin>("sin", "cos({0})"),
    unary<std::sinh>("sinh", "cosh({0})"),
    unary<std::sqrt>("sqrt", "0.5 / {r}"),
    unary<std::tan>("tan", "1 + {r}**2"),
    unary<std::tanh>("tanh", "1 - {r}**2"),
    unary<std::tgamma>("tgamma", ""),
});

static_assert(table[static_cast<std::size_t>(Op::abs)].name == "abs", "the rows follow Op");

std::optional<Op> find_row(const auto& matches) {
  const auto* const found = std::ranges::find_if(table, matches);
  return found != table.end() ? std::optional{static_cast<Op>(found - table.begin())}
                              : std::nullopt;
}

}  // namespace

std::span<const Operation> operations() { return table; }

std::string_view derivative_of(Op op, std::size_t operand) {
  std::string_view rest = operation(op).derivatives;
  for (; operand > 0 && !rest.empty(); --operand) {
    rest.remove_prefix(rest.find("; ") + 2);
  }
  return rest.substr(0, rest.find(';'));
}

std::optional<Op> find_operator(std::string_view spelling, std::size_t operands) {
  return find_row(
      [&](const Operation& row) { return row.spelling == spelling && row.operands == operands; });
}

std::optional<Op> find_function(std::string_view name) {
  return find_row([&](const Operation& row) { return row.spelling == "()" && row.name == name; });
}

}  // namespace kiln::detail::ir
