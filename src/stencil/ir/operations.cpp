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
constexpr Operation unary(std::string_view name, int cost = slow, bool jumps = false) {
  return {name, "()", 1, real, "", cost, jumps, [](const Number* x) { return function(x[0]); }};
}

template <Number (*function)(Number, Number)>
constexpr Operation binary(std::string_view name, int cost = slow, bool jumps = false) {
  return {name, "()", 2,     real,
          "",   cost, jumps, [](const Number* x) { return function(x[0], x[1]); }};
}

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
    {"to_real", "", 1, real, "{}", 0, false, [](const Number* x) -> Number { return x[0]; }},
    {"convert", "", 1, own, "", 2, false, nullptr},
    {"power", "", 2, own, "power<{1}>({0})", 1, false,
     [](const Number* x) -> Number { return std::pow(x[0], x[1]); }},
    {"low_bits", "", 2, widest, "({} & ({} - 1))", 1, true,
     [](const Number* x) -> Number { return remainder_of(x[0], x[1]); }},
    {"negate", "-", 1, widest, "(-{})", 0, false, [](const Number* x) -> Number { return -x[0]; }},
    {"not", "!", 1, logical, "({} == 0 ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return x[0] == 0; }},
    {"add", "+", 2, widest, "({} + {})", 1, false,
     [](const Number* x) -> Number { return x[0] + x[1]; }},
    {"subtract", "-", 2, widest, "({} - {})", 1, false,
     [](const Number* x) -> Number { return x[0] - x[1]; }},
    {"multiply", "*", 2, widest, "({} * {})", 1, false,
     [](const Number* x) -> Number { return x[0] * x[1]; }},
    {"divide", "/", 2, real, "({} / {})", slow, false,
     [](const Number* x) -> Number { return x[0] / x[1]; }},
    {"modulo", "%", 2, widest, "", slow, true,
     [](const Number* x) -> Number { return remainder_of(x[0], x[1]); }},
    {"less", "<", 2, comparison, "({} < {} ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return x[0] < x[1]; }},
    {"less_equal", "<=", 2, comparison, "({} <= {} ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return x[0] <= x[1]; }},
    {"greater", ">", 2, comparison, "({} > {} ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return x[0] > x[1]; }},
    {"greater_equal", ">=", 2, comparison, "({} >= {} ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return x[0] >= x[1]; }},
    {"equal", "==", 2, comparison, "({} == {} ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return x[0] == x[1]; }},
    {"not_equal", "!=", 2, comparison, "({} != {} ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return x[0] != x[1]; }},
    {"and", "&&", 2, logical, "({} != 0 && {} != 0 ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return x[0] != 0 && x[1] != 0; }},
    {"or", "||", 2, logical, "({} != 0 || {} != 0 ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return x[0] != 0 || x[1] != 0; }},
    {"select", "?", 3, own, "({} != 0 ? {} : {})", 1, false,
     [](const Number* x) -> Number { return x[0] != 0 ? x[1] : x[2]; }},
    {"min", "()", 2, widest, "least({}, {})", 1, false,
     [](const Number* x) -> Number { return std::fmin(x[0], x[1]); }},
    {"max", "()", 2, widest, "greatest({}, {})", 1, false,
     [](const Number* x) -> Number { return std::fmax(x[0], x[1]); }},
    {"pow", "()", 2, real, "", slow, false,
     [](const Number* x) -> Number { return std::pow(x[0], x[1]); }},
    {"imaginary", "", 1, real, "", 0, false, nullptr},
    {"real", "()", 1, widest, "", 0, false, nullptr},
    {"imag", "()", 1, widest, "", 0, false, nullptr},
    {"conj", "()", 1, widest, "", 0, false, nullptr},
    {"abs", "()", 1, widest, "magnitude({})", 1, false,
     [](const Number* x) -> Number { return std::fabs(x[0]); }},
    {"sign", "()", 1, widest, "sign_of({})", 3, true,
     [](const Number* x) -> Number { return x[0] > 0   ? 1
                                            : x[0] < 0 ? -1
                                                       : x[0] + 0; }},
    {"clamp", "()", 3, widest, "clamped({}, {}, {})", 4, false,
     [](const Number* x) -> Number { return clamp_of(x[0], x[1], x[2]); }},
    {"rsqrt", "()", 1, real, "", slow, false,
     [](const Number* x) -> Number { return 1 / std::sqrt(x[0]); }},
    {"fma", "()", 3, real, "", 1, false,
     [](const Number* x) -> Number { return std::fma(x[0], x[1], x[2]); }},
    {"isfinite", "()", 1, test, "(isfinite({}) ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return std::isfinite(x[0]); }},
    {"isinf", "()", 1, test, "(isinf({}) ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return std::isinf(x[0]); }},
    {"isnan", "()", 1, test, "(isnan({}) ? 1LL : 0LL)", 1, true,
     [](const Number* x) -> Number { return std::isnan(x[0]); }},
    binary<std::atan2>("atan2", slow, true),
    binary<std::copysign>("copysign", 1, true),
    binary<std::fmax>("fmax", 1),
    binary<std::fmin>("fmin", 1),
    binary<std::fmod>("fmod", slow, true),
    binary<std::hypot>("hypot"),
    unary<std::fabs>("fabs", 1),
    unary<std::ceil>("ceil", 4, true),
    unary<std::floor>("floor", 4, true),
    unary<std::rint>("rint", 4, true),
    unary<std::round>("round", 4, true),
    unary<std::trunc>("trunc", 4, true),
    unary<std::acos>("acos"),
    unary<std::acosh>("acosh"),
    unary<std::asin>("asin"),
    unary<std::asinh>("asinh"),
    unary<std::atan>("atan"),
    unary<std::atanh>("atanh"),
    unary<std::cbrt>("cbrt"),
    unary<std::cos>("cos"),
    unary<std::cosh>("cosh"),
    unary<std::erf>("erf"),
    unary<std::erfc>("erfc"),
    unary<std::exp>("exp"),
    unary<std::exp2>("exp2"),
    unary<std::expm1>("expm1"),
    unary<std::lgamma>("lgamma"),
    unary<std::log>("log"),
    unary<std::log10>("log10"),
    unary<std::log1p>("log1p"),
    unary<std::log2>("log2"),
    unary<std::sin>("sin"),
    unary<std::sinh>("sinh"),
    unary<std::sqrt>("sqrt"),
    unary<std::tan>("tan"),
    unary<std::tanh>("tanh"),
    unary<std::tgamma>("tgamma"),
});

static_assert(table[static_cast<std::size_t>(Op::abs)].name == "abs", "the rows follow Op");

std::optional<Op> find_row(const auto& matches) {
  const auto* const found = std::ranges::find_if(table, matches);
  return found != table.end() ? std::optional{static_cast<Op>(found - table.begin())}
                              : std::nullopt;
}

}  // namespace

std::span<const Operation> operations() { return table; }

std::optional<Op> find_operator(std::string_view spelling, std::size_t operands) {
  return find_row(
      [&](const Operation& row) { return row.spelling == spelling && row.operands == operands; });
}

std::optional<Op> find_function(std::string_view name) {
  return find_row([&](const Operation& row) { return row.spelling == "()" && row.name == name; });
}

}  // namespace kiln::detail::ir
