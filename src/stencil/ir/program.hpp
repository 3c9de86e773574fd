#pragma once

#include <array>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "kiln/stencil.hpp"
#include "stencil/ir/operations.hpp"
#include "stencil/ir/position.hpp"

// The first of the compiler's three levels. A program is a list of typed values in SSA form, each
// a function of the cell. `c[0] += dt * (t[1] - t)`, after `t = c * c`, is:
//
//   %0 = field c : real          %4 = subtract %3 %2 : real     %7 = add %0 %6 : real
//   %1 = multiply %0 %0 : real   %5 = scalar dt : scalar        %8 = update c %7 %0 : real
//   %2 = temporary %1 : real     %6 = multiply %5 %4 : real     store c %8
//   %3 = read %2 [1] : real
namespace kiln::detail::ir {

/// A value's index in `Program::values`. Its operands come before it.
using Id = std::size_t;
/// An offset in cells. It is in the order of the array's axes, unless it is said to be by x, y and
/// z.
using Offset = std::array<int, 3>;
/// A boundary rule: what lies beyond each side of each axis. Axes that do not exist are `ghost`.
using Rule = std::array<AxisBoundary, 3>;

/// The largest offset along an axis.
inline constexpr int max_reach = 128;

/// How an array holds a value. A complex array is one of its parts, with twice the components.
struct Element {
  TypeKind kind = TypeKind::floating;
  std::size_t size = 0;

  bool operator==(const Element&) const = default;

  bool is_whole() const { return kind != TypeKind::floating && kind != TypeKind::bfloat; }
  /// The type of a value that is read from such an array.
  ValueType type() const {
    return !is_whole()                                       ? ValueType::real
           : kind == TypeKind::unsigned_integer && size == 8 ? ValueType::wide
                                                             : ValueType::whole;
  }
};

/// The element of a real type, or of each part of a complex type.
Element element_of(const Type& type);

struct Value {
  Op op;
  std::vector<Id> operands{};
  double number = 0;
  /// A whole number; the axis of `index` and `extent`; or the table of a gather or scatter, from 1
  /// on, if a pass does that (schedule/tables.hpp).
  std::int64_t whole = 0;
  std::size_t slot = 0;  ///< The index in `Program::scalars`, `fields`, `series` or `points`.
  int component = 0;
  std::size_t rule = 0;  ///< For an array: its index in `Program::rules`.
  Offset offset{};
  Element element{};  ///< Of `convert`, and of a scatter's field.

  // The builder works these out:
  ValueType type = ValueType::real;
  bool varies = false;                  ///< Whether it differs between cells, or points.
  std::optional<std::size_t> points{};  ///< The set, if it is a value of points and not of cells.
  double bound = 0;                     ///< An upper bound on a whole number's magnitude.

  /// The user's name for it, if any, and the line of that.
  std::string name{};
  int line = 0;
  Position position{};  ///< Of its operator, for errors that show once types are known.

  /// Only an array can be read at an offset. As an operand it is read at offset zero.
  bool is_array() const { return op == Op::field || op == Op::update || op == Op::temporary; }
  bool needs_128_bits() const {
    return type == ValueType::wide && op != Op::field && op != Op::update && op != Op::convert;
  }
  bool is_scatter() const { return op == Op::scatter || op == Op::scatter_add; }
};

/// A name in the text that is bound to an argument. Its index among the program's symbols of its
/// kind is called its slot.
struct Symbol {
  std::string name;
  Position position{};  ///< Of its first use.
};

struct Field : Symbol {
  int components = 0;       ///< How many it must have, or 0 if it has no such axis.
  std::set<int> written{};  ///< The components; 0 if it has none.
  Element element{};
  /// If so, component 2n is the real part of the text's component n, and 2n + 1 the imaginary.
  bool is_complex = false;
  ValueType type = ValueType::real;  ///< Of what is read from it.
  std::size_t rule = 0;
  /// The least and greatest offsets from a cell of the box at which the field is read, through any
  /// temporaries.
  Offset least{};
  Offset most{};
  bool has_neighbours_read = false;
  bool is_gathered = false;
};

struct Scalar : Symbol {
  std::optional<Element> element{};  ///< Of its array, if it is on the device.
  bool is_whole = false;             ///< Only a scalar that Kiln has added can be whole.
};

struct Reduction : Symbol {
  Op op = Op::add;  ///< Or `min` or `max`.
  std::vector<Id> terms{};
  std::optional<std::size_t> series{};  ///< The series that keeps each step's result.
};

/// An array with a row for each step.
struct Series : Symbol {
  bool is_written = false;
  /// The sets of points at which the series is used. `is_single` says that it is used anywhere else
  /// too, so that a row must be one number.
  std::set<std::size_t> points{};
  bool is_single = false;
  Element element{};
  bool is_complex = false;           ///< Then component 1 is the imaginary part.
  ValueType type = ValueType::real;  ///< Of what is read from it.
};

struct PointSet : Symbol {
  Element element{};  ///< Of its positions.
};

/// What a step writes to a series with `=`.
struct Row {
  static constexpr std::size_t no_series = SIZE_MAX;  ///< In a pass, which fills a table instead.

  std::size_t series;
  int component;
  Id value;
};

/// What a field's component holds after the step, within the box.
struct Store {
  std::size_t field;
  int component;
  Id value;
};

struct Program {
  std::string file;
  std::size_t rank = 0;

  bool is_double = false;
  std::vector<Rule> rules{};  ///< The first is the text's own.
  std::vector<Field> fields{};
  std::vector<Scalar> scalars{};
  std::vector<Reduction> reductions{};
  std::vector<Value> values{};
  std::vector<Store> stores{};
  /// Temporaries that nothing reads. They still shrink the box.
  std::vector<Id> unused{};
  std::vector<Series> series{};
  std::vector<PointSet> points{};
  std::vector<Row> rows{};

  Element real() const { return {TypeKind::floating, is_double ? 8U : 4U}; }
  const Value& operator[](Id id) const { return values[id]; }
  const Rule& rule_of(Id array) const { return rules[values[array].rule]; }
  /// The index of `rule` in `rules`, to which it is added if it is new.
  std::size_t add_rule(const Rule& rule);
  /// The values that are stored, reduced, unused or written to a series, in that order.
  std::vector<Id> results() const;
  /// Whether a temporary, or a field that has been written, is read at an offset.
  bool has_stages() const;
  /// Whether the program depends on the step's number, through `step()` or a series.
  bool counts_steps() const;
  bool uses_points() const;
  /// For each value, whether it is read at an offset.
  std::vector<bool> read_at_offsets() const;
};

/// The slot of the symbol of that name.
template <class Kind>
std::optional<std::size_t> slot_of(const std::vector<Kind>& symbols, std::string_view name) {
  const auto found = std::ranges::find(symbols, name, &Symbol::name);
  return found != symbols.end() ? std::optional<std::size_t>{found - symbols.begin()}
                                : std::nullopt;
}

/// The side of an axis that an offset goes towards.
inline Boundary side_of(const AxisBoundary& axis, int offset) {
  return offset < 0 ? axis.low : axis.high;
}
inline bool wraps(const AxisBoundary& axis) {
  return axis.low == Boundary::wrap && axis.high == Boundary::wrap;
}
/// Whether either side maps a cell beyond it to a nearby cell within, as `nearest` and `mirror` do.
bool folds(const AxisBoundary& axis);

/// The index within `extent` to which a rule takes one outside. It is not for `ghost` and
/// `constant`.
std::int64_t image_of(std::int64_t index, std::int64_t extent, Boundary rule);

/// `roots` and the values that they depend on, in the program's order. The search does not go on to
/// the operands of a value for which `stops` is true.
std::vector<Id> needed_by(const Program& program, const std::vector<Id>& roots,
                          const std::function<bool(Id)>& stops);

std::string to_string(const Program& program);

/// Throws `Error` if a program breaks the rules of this level, which is a fault in Kiln.
void verify(const Program& program);

}  // namespace kiln::detail::ir
