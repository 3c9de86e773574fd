#include "stencil/adjoint/activity.hpp"

namespace kiln::detail {
namespace {

bool is_active(const ir::Program& program, const ir::Value& value, const Activity& known,
               const std::set<std::string>& by) {
  switch (value.op) {
    case ir::Op::field: return known.fields.contains(value.slot);
    case ir::Op::scalar: return by.contains(program.scalars[value.slot].name);
    case ir::Op::series: return by.contains(program.series[value.slot].name);
    default: break;
  }
  bool has_active_operand = false;
  for (std::size_t place = 0; place < value.operands.size(); ++place) {
    has_active_operand |=
        known.values[value.operands[place]] && ir::derivative_of(value.op, place) != "0";
  }
  return has_active_operand &&
         (value.op != ir::Op::update || !program.fields[value.slot].element.is_whole());
}

}  // namespace

Activity find_activity(const StepFunction& step, const std::set<std::string>& by) {
  const ir::Program& program = step.program;
  Activity activity;
  for (std::size_t slot = 0; slot < program.fields.size(); ++slot) {
    if (by.contains(program.fields[slot].name)) {
      activity.fields.insert(slot);
    }
  }
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    activity.values.clear();
    for (const ir::Value& value : program.values) {
      activity.values.push_back(is_active(program, value, activity, by));
    }
    for (const ir::Store& store : program.stores) {
      has_grown |= activity.values[store.value] && step.states.contains(store.field) &&
                   activity.fields.insert(store.field).second;
    }
  }
  return activity;
}

}  // namespace kiln::detail
