#include <fmt/format.h>

#include "stencil/ir/program.hpp"

namespace kiln::detail::ir {
namespace {

std::string side_text(Boundary side, double constant) {
  return side == Boundary::constant ? fmt::format("constant({})", constant)
                                    : std::string{to_string(side)};
}

std::string rule_text(const Program& program, std::size_t rule) {
  std::vector<std::string> axes;
  for (const AxisBoundary& axis : std::span{program.rules[rule]}.first(program.rank)) {
    const std::string low = side_text(axis.low, axis.low_value);
    const std::string high = side_text(axis.high, axis.high_value);
    axes.push_back(low == high ? low : fmt::format("{}|{}", low, high));
  }
  return fmt::format("{}", fmt::join(axes, ","));
}

std::string field_text(const Program& program, std::size_t slot, int component) {
  const Field& field = program.fields[slot];
  const std::string name =
      field.components > 0
          ? fmt::format("{}({})", field.name, component / (field.is_complex ? 2 : 1))
          : field.name;
  return name + (!field.is_complex ? "" : component % 2 == 0 ? ".real" : ".imag");
}

std::string series_text(const Program& program, std::size_t slot, int component) {
  const Series& series = program.series[slot];
  return series.name + (!series.is_complex ? "" : component == 0 ? ".real" : ".imag");
}

std::string ids_text(const std::vector<Id>& ids) {
  return ids.empty() ? "" : fmt::format(" %{}", fmt::join(ids, " %"));
}

/// The text that follows the name of a value's operation.
std::string details_of(const Program& program, const Value& value) {
  std::string operands = ids_text(value.operands);
  switch (value.op) {
    case Op::number: return fmt::format(" {}", value.number);
    case Op::whole:
    case Op::index:
    case Op::extent: return fmt::format(" {}", value.whole);
    case Op::scalar: return " " + program.scalars[value.slot].name;
    case Op::series: return " " + series_text(program, value.slot, value.component);
    case Op::gather:
    case Op::scatter:
    case Op::scatter_add: return operands + " at " + program.points[value.slot].name;
    case Op::field:
    case Op::update: return " " + field_text(program, value.slot, value.component) + operands;
    case Op::convert:
      return operands + " to " + to_string(Type{value.element.kind, value.element.size});
    case Op::read:
      return fmt::format("{} [{}]", operands,
                         fmt::join(std::span{value.offset}.first(program.rank), ","));
    default: return operands;
  }
}

}  // namespace

std::string to_string(const Program& program) {
  constexpr std::array type_names{"whole", "wide", "scalar", "real"};
  std::string text = fmt::format("program rank {}, real {}, boundary {}\n", program.rank,
                                 program.is_double ? "float64" : "float32", rule_text(program, 0));
  for (Id id = 0; const Value& value : program.values) {
    text += fmt::format("  %{} = {}{}{} : {}{}\n", id++, operation(value.op).name,
                        details_of(program, value),
                        value.rule != 0 ? " " + rule_text(program, value.rule) : "",
                        type_names.at(static_cast<std::size_t>(value.type)),
                        value.name.empty() ? "" : "  # " + value.name);
  }
  for (const Store& store : program.stores) {
    text += fmt::format("  store {} %{}\n", field_text(program, store.field, store.component),
                        store.value);
  }
  for (const Reduction& reduction : program.reductions) {
    text += fmt::format("  reduce {}{} {}{}\n", reduction.name, reduction.series ? "[step]" : "",
                        operation(reduction.op).name, ids_text(reduction.terms));
  }
  for (const Row& row : program.rows) {
    text +=
        fmt::format("  row {} %{}\n", series_text(program, row.series, row.component), row.value);
  }
  return program.unused.empty() ? text
                                : fmt::format("{}  unused{}\n", text, ids_text(program.unused));
}

}  // namespace kiln::detail::ir
