#include <algorithm>

#include "stencil/ir/builder.hpp"
#include "support/fail.hpp"

namespace kiln::detail::ir {
namespace {

/// The rule of the IR that a value breaks. Empty if it breaks none.
std::string_view fault_of(const Program& program, Id id) {
  const Value& value = program[id];
  const bool takes_axis = value.op == Op::index || value.op == Op::extent;
  if (std::ranges::any_of(value.operands, [&](Id operand) { return operand >= id; })) {
    return "comes before an operand";
  }
  if (value.op != Op::sum &&
      value.operands.size() != (takes_axis ? 0 : operation(value.op).operands)) {
    return "has the wrong count of operands";
  }
  const bool is_version = value.op == Op::field || value.op == Op::update;
  if (value.rule >= program.rules.size() || (is_version && value.slot >= program.fields.size()) ||
      (value.op == Op::scalar && value.slot >= program.scalars.size()) ||
      (value.op == Op::series && value.slot >= program.series.size()) ||
      ((value.op == Op::gather || value.is_scatter()) && value.slot >= program.points.size()) ||
      (takes_axis && static_cast<std::size_t>(value.whole) >= program.rank)) {
    return "names what does not exist";
  }
  if (value.op == Op::read &&
      (!program[value.operands[0]].is_array() || value.offset == Offset{})) {
    return "reads no neighbour of an array";
  }
  if (value.op == Op::update) {
    const Value& old = program[value.operands[1]];
    if ((old.op != Op::field && old.op != Op::update) || old.slot != value.slot ||
        old.component != value.component) {
      return "follows no version of its field";
    }
  }
  return value.type != result_type(program, value) ? "has the wrong type" : "";
}

}  // namespace

void verify(const Program& program) {
  for (Id id = 0; id < program.values.size(); ++id) {
    if (const std::string_view fault = fault_of(program, id); !fault.empty()) {
      fail<Error>("{}: value %{} {}; this is a fault in Kiln", program.file, id, fault);
    }
  }
  if (std::ranges::any_of(program.results(), [&](Id id) { return id >= program.values.size(); })) {
    fail<Error>("{}: a result has no value; this is a fault in Kiln", program.file);
  }
}

}  // namespace kiln::detail::ir
