#include "stencil/front/points.hpp"

#include <algorithm>

namespace kiln::detail {

using ir::Id;
using ir::Op;

Id PointLowering::gather(const Node& node, Id version) {
  builder_.program.fields[builder_[version].slot].is_gathered = true;
  return builder_.add({.op = Op::gather, .operands = {version}, .slot = slot_of(node.points)});
}

Id PointLowering::scatter(const Node& target, const std::string& assignment, Id old, Id amount) {
  if (assignment != "=" && assignment != "+=" && assignment != "-=") {
    chain_.fail(target.position, "points take =, += or -=, but not {}", assignment);
  }
  require_points(target, amount, slot_of(target.points));
  return builder_.add(
      {.op = assignment == "=" ? Op::scatter : Op::scatter_add,
       .operands = {old, assignment == "-=" ? builder_.add(Op::negate, {amount}) : amount},
       .slot = slot_of(target.points),
       .name = target.text,
       .line = target.position.line,
       .position = target.position});
}

Id PointLowering::read_row(const Node& node) {
  if (node.component) {
    chain_.fail(node.position, "{} has no components: it is a series", node.text);
  }
  if (builder_.program.series[slot_of(node.text)].is_written) {
    chain_.fail(node.position,
                "the series {} is written on line {}, so it cannot be read; keep its value in a "
                "temporary",
                node.text, names_.globals.at(node.text).position.line);
  }
  return builder_.add({.op = Op::series, .slot = slot_of(node.text)});
}

void PointLowering::write_row(const Node& target, const std::string& assignment, Id value) {
  ir::Program& program = builder_.program;
  const std::size_t slot = slot_of(target.text);
  if (target.component) {
    chain_.fail(target.position, "{} has no components: it is a series", target.text);
  }
  if (assignment != "=") {
    chain_.fail(target.position, "a series takes =, +=, min= or max=, but not {}", assignment);
  }
  if (ir::slot_of(program.reductions, target.text) ||
      std::ranges::count(program.rows, slot, &ir::Row::series) > 0) {
    chain_.fail(target.position, "the series {} is written twice in a step", target.text);
  }
  require_points(target, value, builder_[value].points);
  program.rows.push_back({slot, 0, value});
}

void PointLowering::require_no_points(const Node& target, Id value) const {
  if (const std::optional<std::size_t> points = builder_[value].points) {
    chain_.fail(target.position,
                "{} takes a value for each cell, but this has one for each of the points {}; write "
                "it to a field at those points, or to a series with =. If you meant a neighbour, "
                "an offset is a whole number",
                target.text, builder_.program.points[*points].name);
  }
}

void PointLowering::require_points(const Node& target, Id value,
                                   std::optional<std::size_t> wanted) const {
  const ir::Program& program = builder_.program;
  const auto is_source = [&](Id id) { return program[id].op == Op::gather || !program[id].points; };
  for (const Id id : needed_by(program, {value}, is_source)) {
    const ir::Value& part = program[id];
    if (part.varies && !part.points) {
      chain_.fail(target.position,
                  "{} takes one number, or one for each point, but this has one for each cell; "
                  "read a field at points, as in u[{}]{}",
                  target.text, wanted ? program.points[*wanted].name : "points",
                  target.kind == Node::Kind::at_step ? ", or reduce it with +=, min= or max=" : "");
    }
    if (part.points && wanted && part.points != wanted) {
      chain_.fail(target.position,
                  "this statement has the points {} and {}, but can have one set; a series is "
                  "indexed by step()",
                  program.points[*wanted].name, program.points[*part.points].name);
    }
  }
}

void note_uses_of_series(ir::Program& program) {
  // By value: a bit for each set of points at which it is needed, and then one for anywhere else.
  const std::size_t elsewhere = program.points.size();
  std::vector<unsigned> uses(program.values.size());
  const std::vector<Id> results = program.results();
  for (const Id result : results) {
    uses[result] |= 1U << program[result].points.value_or(elsewhere);
  }
  const auto note = [&](std::size_t slot, unsigned bits) {
    program.series[slot].is_single |= (bits >> elsewhere) != 0;
    for (std::size_t points = 0; points < elsewhere; ++points) {
      if ((bits >> points & 1) != 0) {
        program.series[slot].points.insert(points);
      }
    }
  };
  for (Id id = uses.size(); id-- > 0;) {
    const ir::Value& value = program[id];
    for (std::size_t place = 0; place < value.operands.size(); ++place) {
      uses[value.operands[place]] |= value.is_scatter() && place == 1 ? 1U << value.slot
                                     : value.op == Op::gather         ? 1U << elsewhere
                                                                      : uses[id];
    }
    if (value.op == Op::series) {
      note(value.slot, uses[id]);
    }
  }
  for (const ir::Row& row : program.rows) {
    note(row.series, 1U << program[row.value].points.value_or(elsewhere));
  }
  for (const ir::Reduction& reduction : program.reductions) {
    if (reduction.series) {
      note(*reduction.series, 1U << elsewhere);
    }
  }
}

}  // namespace kiln::detail
