#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace kiln::detail::ir {

/// The type of a value, from narrowest to widest. "Whole" means integer. Indices, integer fields,
/// whole numbers and scalars stay exact until they meet a division, a function or a floating field.
enum class ValueType : std::uint8_t {
  whole,   ///< In 64 bits.
  wide,    ///< A whole number in 128 bits, as a uint64 has gone into it.
  scalar,  ///< In a double.
  real,    ///< In the written fields' type.
};

/// The rows of the table of operations. C's other functions follow the last of these.
enum class Op : std::uint8_t {
  number,
  whole,
  scalar,
  index,
  extent,
  step,
  series,       ///< The current step's row of a series.
  field,        ///< What an array holds before the step.
  update,       ///< A field's next version: the first operand within the box, else the second.
  temporary,    ///< Its operand as an array, with a boundary rule.
  read,         ///< A `field`, `update` or `temporary` at an offset.
  gather,       ///< A field's version at a set of points.
  scatter,      ///< The first operand, with the second stored at the cells of a set of points.
  scatter_add,  ///< The first operand, with the second spread over the points' cells and added.
  sum,          ///< Of any count of terms, which are to be added in the order of memory.
  to_real,
  convert,   ///< To what an array of some element gives back once it has been stored there.
  power,     ///< With a small whole exponent.
  low_bits,  ///< The remainder of a whole number by a power of two.
  negate,
  logical_not,
  add,
  subtract,
  multiply,
  divide,
  modulo,
  less,
  less_equal,
  greater,
  greater_equal,
  equal,
  not_equal,
  logical_and,
  logical_or,
  select,
  min,
  max,
  pow,
  // These four are gone once complex values have been split into their parts.
  imaginary,
  real,
  imag,
  conj,
  abs,
};

/// The type in which an operation works, and that of its result.
enum class Typing : std::uint8_t {
  own,         ///< `working_type` and `result_type` decide, case by case.
  real,        ///< Both are real.
  widest,      ///< Both are the widest of the operands' types.
  comparison,  ///< It works in the widest type, and gives 0 or 1.
  test,        ///< It works on a real, and gives 0 or 1.
  logical,     ///< It takes each operand as it is, and gives 0 or 1.
};

/// Wide enough for a value of any type.
using Number = long double;

/// The cost, in multiply-adds, of an operation that takes a library routine and not an instruction.
inline constexpr int routine_cost = 20;

/// A row of the table of operations.
struct Operation {
  std::string_view name;
  /// In the notation: an operator, `()` if it is called by its name, or nothing.
  std::string_view spelling;
  std::size_t operands;
  Typing typing;
  /// In CUDA, as a format of the operands. Empty for a call by its name.
  std::string_view code;
  int cost;  ///< In multiply-adds.
  /// Whether a rounding error in an operand can change the result by far more.
  bool is_discontinuous;
  Number (*apply)(const Number* operands);
  /// The partial derivative by each operand in turn, with `;` between them. Each is in the
  /// notation, as a format of the operands and the result `{r}`; `if` and a condition means 1 where
  /// that holds, and else 0. Empty if Kiln has no derivative.
  std::string_view derivatives{};
};

std::span<const Operation> operations();
inline const Operation& operation(Op op) { return operations()[static_cast<std::size_t>(op)]; }

/// The entry of `Operation::derivatives` for one operand.
std::string_view derivative_of(Op op, std::size_t operand);

std::optional<Op> find_operator(std::string_view spelling, std::size_t operands);
std::optional<Op> find_function(std::string_view name);

}  // namespace kiln::detail::ir
