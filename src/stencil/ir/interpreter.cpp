#include "stencil/ir/interpreter.hpp"

#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "stencil/ir/builder.hpp"
#include "support/fail.hpp"

namespace kiln::detail::ir {
namespace {

using Cell = std::array<std::int64_t, 3>;

Number rounded(const Program& program, ValueType type, Number number) {
  if (type <= ValueType::wide) {
    return std::isnan(number) ? 0 : number;  // As a remainder by zero is.
  }
  return type == ValueType::real && !program.is_double ? Number{static_cast<float>(number)}
                                                       : Number{static_cast<double>(number)};
}

/// Rounds to a floating format with `bits` significant bits and exponents up to `max_exponent`.
Number rounded_to_bits(Number number, int bits, int max_exponent) {
  if (number == 0 || !std::isfinite(number)) {
    return number;
  }
  const int last_place = std::max(std::ilogb(number), 1 - max_exponent) + 1 - bits;
  const Number near = std::ldexp(std::nearbyint(std::ldexp(number, -last_place)), last_place);
  return std::abs(near) < std::ldexp(Number{1}, max_exponent + 1)
             ? near
             : number * std::numeric_limits<Number>::infinity();
}

Number converted(Number number, const Element& element) {
  const int bits = 8 * static_cast<int>(element.size);
  switch (element.kind) {
    case TypeKind::boolean: return number != 0 ? 1 : 0;
    case TypeKind::bfloat: return rounded_to_bits(number, 8, 127);
    case TypeKind::floating:
      return bits == 16   ? rounded_to_bits(number, 11, 15)
             : bits == 32 ? rounded_to_bits(number, 24, 127)
                          : number;
    default: break;
  }
  const bool is_signed = element.kind == TypeKind::signed_integer;
  const Number end = std::ldexp(Number{1}, bits - (is_signed ? 1 : 0));
  return std::isnan(number) ? 0 : std::clamp(std::trunc(number), is_signed ? -end : 0, end - 1);
}

// NOLINTBEGIN(misc-no-recursion): it follows the meaning, and so the operands.
class Interpreter {
 public:
  Interpreter(const Program& program, std::vector<HostField>& fields,
              const std::vector<double>& scalars, const Box& box, const Extents& grid,
              HostTime& time)
      : program_{program},
        fields_{fields},
        scalars_{scalars},
        box_{box},
        grid_{grid},
        time_{time} {}

  std::vector<double> run() && {
    for (Id id = 0; id < program_.values.size(); ++id) {
      if (program_[id].op == Op::update) {
        for_each_cell([&](const Cell& cell) { at(id, cell); });
      }
    }
    std::vector<double> totals;
    totals.reserve(program_.reductions.size());
    for (const Reduction& reduction : program_.reductions) {
      totals.push_back(reduce(reduction));
      if (reduction.series) {
        write_row(*reduction.series, 0, 0, totals.back());
      }
    }
    for (const Row& row : program_.rows) {
      for (std::int64_t point = 0; point < time_.series[row.series].shape[1]; ++point) {
        write_row(row.series, row.component, point, at_point(row.value, point));
      }
    }
    std::vector<HostField> after = fields_;
    for (const Store& store : program_.stores) {
      for_each_cell([&](const Cell& cell) {
        after[store.field].cells[place_of(store.field, store.component, cell)] =
            at(store.value, cell);
      });
    }
    fields_ = std::move(after);
    return totals;
  }

 private:
  void for_each_cell(const std::function<void(const Cell&)>& visit) const {
    Cell begin{};
    Cell end{1, 1, 1};
    std::ranges::copy(box_.begin, begin.begin());
    std::ranges::copy(box_.end, end.begin());
    for (Cell cell = begin; cell[0] < end[0]; ++cell[0]) {
      for (cell[1] = begin[1]; cell[1] < end[1]; ++cell[1]) {
        for (cell[2] = begin[2]; cell[2] < end[2]; ++cell[2]) {
          visit(cell);
        }
      }
    }
  }

  double reduce(const Reduction& reduction) {
    const Number infinity = std::numeric_limits<Number>::infinity();
    Number total = reduction.op == Op::add ? 0 : reduction.op == Op::min ? infinity : -infinity;
    for_each_cell([&](const Cell& cell) {
      for (const Id term : reduction.terms) {
        const ValueType type = reduction.op == Op::add ? ValueType::scalar : ValueType::real;
        const std::array pair{total, rounded(program_, type, at(term, cell))};
        total = std::isnan(pair[0]) || std::isnan(pair[1])
                    ? std::numeric_limits<Number>::quiet_NaN()
                    : operation(reduction.op).apply(pair.data());
      }
    });
    return static_cast<double>(total);
  }

  std::size_t place_of(std::size_t field, int component, const Cell& cell) const {
    const Extents& shape = fields_[field].shape;
    std::int64_t place = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t index = axis < program_.rank ? cell[axis] : component;
      if (index < 0 || index >= shape[axis]) {
        fail<Error>("{} has no index {} on axis {}", program_.fields[field].name, index, axis);
      }
      place = (place * shape[axis]) + index;
    }
    return static_cast<std::size_t>(place);
  }

  Number& entry_of(std::size_t slot, int component, std::int64_t point) {
    HostField& series = time_.series[slot];
    const std::int64_t place = (time_.step * series.shape[1]) + (series.shape[1] > 1 ? point : 0);
    return series.cells.at(static_cast<std::size_t>(
        program_.series[slot].is_complex ? (2 * place) + component : place));
  }

  void write_row(std::size_t slot, int component, std::int64_t point, Number number) {
    entry_of(slot, component, point) = converted(number, program_.series[slot].element);
  }

  /// The cells round a point, with their weights. None if it is outside `bounds`.
  std::map<Cell, Number> corners_of(std::size_t set, std::int64_t point, const Box& bounds) const {
    std::map<Cell, Number> corners{{Cell{}, 1}};
    for (std::size_t axis = 0; axis < program_.rank; ++axis) {
      const Number position =
          time_.points[set].cells[(static_cast<std::size_t>(point) * program_.rank) + axis];
      if (std::isnan(position) || position < static_cast<Number>(bounds.begin[axis]) ||
          position > static_cast<Number>(bounds.end[axis] - 1)) {
        return {};
      }
      const Number fraction = position - std::floor(position);
      for (const auto& [known, weight] : std::exchange(corners, {})) {
        Cell cell = known;
        cell[axis] = static_cast<std::int64_t>(position);
        corners[cell] = weight * (1 - fraction);
        if (++cell[axis]; fraction > 0) {
          corners[cell] = weight * fraction;
        }
      }
    }
    return corners;
  }

  Number at_point(Id id, std::int64_t point) {
    const Value& value = program_[id];
    if (value.op == Op::series) {
      return rounded(program_, value.type, entry_of(value.slot, value.component, point));
    }
    if (value.op == Op::gather) {
      const Id array = value.operands[0];
      const Extents shape{std::span<const std::int64_t>{fields_[program_[array].slot].shape.begin(),
                                                        program_.rank}};
      const std::map<Cell, Number> corners =
          corners_of(value.slot, point, {std::vector<std::int64_t>(program_.rank), shape});
      Number total = corners.empty() ? std::numeric_limits<Number>::quiet_NaN() : 0;
      for (const auto& [cell, weight] : corners) {
        total += weight * at(array, cell);
      }
      return rounded(program_, value.type, total);
    }
    std::vector<Number> operands(value.operands.size());
    std::ranges::transform(value.operands, operands.begin(),
                           [&](Id operand) { return at_point(operand, point); });
    return operands.empty() ? compute(value, {}) : apply(program_, value, std::move(operands));
  }

  /// By cell: what a scatter puts there, or adds.
  const std::map<Cell, Number>& amounts_of(const Value& scatter) {
    const auto [found, is_fresh] = amounts_.try_emplace(&scatter);
    for (std::int64_t point = 0; is_fresh && point < time_.points[scatter.slot].shape[0]; ++point) {
      for (const auto& [cell, weight] : corners_of(scatter.slot, point, box_)) {
        Number& total = found->second[cell];
        total = (scatter.op == Op::scatter_add ? total : 0) +
                (weight * at_point(scatter.operands[1], point));
      }
    }
    return found->second;
  }

  Number scattered(const Value& scatter, const Cell& cell) {
    const Number old = at(scatter.operands[0], cell);
    const std::map<Cell, Number>& amounts = amounts_of(scatter);
    const auto found = amounts.find(cell);
    if (found == amounts.end()) {
      return old;
    }
    const Number sum = (scatter.op == Op::scatter_add ? old : 0) + found->second;
    return converted(rounded(program_, summing_type(program_, scatter), sum), scatter.element);
  }

  bool is_in_box(const Cell& cell) const {
    for (std::size_t axis = 0; axis < program_.rank; ++axis) {
      if (cell[axis] < box_.begin[axis] || cell[axis] >= box_.end[axis]) {
        return false;
      }
    }
    return true;
  }

  /// A value at any cell. An array's rules apply from its first axis on.
  Number at(Id id, Cell cell) {
    const Value& value = program_[id];
    Number sign = 1;
    for (std::size_t axis = 0; value.is_array() && axis < program_.rank; ++axis) {
      const std::int64_t extent =
          value.op == Op::temporary ? grid_[axis] : fields_[value.slot].shape[axis];
      const AxisBoundary& rule = program_.rule_of(id)[axis];
      const std::int64_t index = cell[axis];
      const Boundary side = index < 0 ? rule.low : index >= extent ? rule.high : Boundary::ghost;
      if (side == Boundary::constant) {
        return sign *
               rounded(program_, ValueType::real, index < 0 ? rule.low_value : rule.high_value);
      }
      if (side == Boundary::odd && image_of(index, 2 * extent, Boundary::wrap) >= extent) {
        sign = -sign;
      }
      cell[axis] = side == Boundary::ghost ? index : image_of(index, extent, side);
    }
    std::map<Cell, Number>& known = known_[id];
    const auto found = known.find(cell);
    return sign * (found != known.end() ? found->second : known[cell] = compute(value, cell));
  }

  Number compute(const Value& value, Cell cell) {
    const auto axis = static_cast<std::size_t>(value.whole);
    switch (value.op) {
      case Op::scalar: return scalars_[value.slot];
      case Op::index: return static_cast<Number>(cell[axis]);
      case Op::extent: return static_cast<Number>(grid_[axis]);
      case Op::step: return static_cast<Number>(time_.step);
      case Op::series:
        return rounded(program_, value.type, entry_of(value.slot, value.component, 0));
      case Op::scatter:
      case Op::scatter_add: return scattered(value, cell);
      case Op::field:
        return rounded(program_, value.type,
                       fields_[value.slot].cells[place_of(value.slot, value.component, cell)]);
      case Op::update: return at(value.operands[is_in_box(cell) ? 0 : 1], cell);
      case Op::temporary: return at(value.operands[0], cell);
      case Op::read:
        std::ranges::transform(cell, value.offset, cell.begin(), std::plus{});
        return rounded(program_, value.type, at(value.operands[0], cell));
      default: break;
    }
    std::vector<Number> operands;
    operands.reserve(value.operands.size());
    for (const Id operand : value.operands) {
      operands.push_back(at(operand, cell));
    }
    return apply(program_, value, std::move(operands));
  }

  const Program& program_;
  std::vector<HostField>& fields_;
  const std::vector<double>& scalars_;
  const Box& box_;
  const Extents& grid_;
  HostTime& time_;
  std::map<const Value*, std::map<Cell, Number>> amounts_;
  std::vector<std::map<Cell, Number>> known_{program_.values.size()};
};
// NOLINTEND(misc-no-recursion)

}  // namespace

Number apply(const Program& program, const Value& value, std::vector<Number> operands) {
  if (value.op == Op::number || value.op == Op::whole) {
    return rounded(
        program, value.type,
        value.op == Op::number ? Number{value.number} : static_cast<Number>(value.whole));
  }
  if (value.op == Op::convert) {
    return converted(operands[0], value.element);
  }
  const Operation& row = operation(value.op);
  const ValueType type = working_type(program, value);
  if (row.typing != Typing::logical) {
    for (Number& operand : std::span{operands}.subspan(value.op == Op::select ? 1 : 0)) {
      operand = rounded(program, type, operand);
    }
  }
  return rounded(program, value.type,
                 value.op == Op::sum ? std::accumulate(operands.begin(), operands.end(), Number{})
                                     : row.apply(operands.data()));
}

std::vector<double> interpret(const Program& program, std::vector<HostField>& fields,
                              const std::vector<double>& scalars, const Box& box,
                              const Extents& grid, HostTime& time) {
  return Interpreter{program, fields, scalars, box, grid, time}.run();
}

}  // namespace kiln::detail::ir
