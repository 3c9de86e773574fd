#include "stencil/schedule/tables.hpp"

#include <algorithm>

#include "stencil/schedule/point_groups.hpp"

namespace kiln::detail {
namespace {

/// A kernel's arguments must fit 4 KB.
constexpr std::size_t max_tables = 16;

}  // namespace

TablePlan::TablePlan(const ir::Program& step, const Roles& roles, const Layouts& layouts)
    : program{step} {
  const auto add = [&](std::vector<Group>& groups, const PointTask& task) {
    groups.emplace_back(make_point_group(program, task, program.series, {})).layouts = layouts;
  };
  for (ir::Id id = 0; id < program.values.size(); ++id) {
    ir::Value& value = program.values[id];
    if (value.op != ir::Op::gather && !value.is_scatter()) {
      continue;
    }
    const std::size_t slot = step[value.operands[0]].slot;
    const ir::Field& field = step.fields[slot];
    if (field.written.empty() && !roles.is_state(slot)) {
      continue;
    }
    tables.push_back({value.slot, !value.is_scatter()});
    value.whole = std::ssize(tables);
    if (field.element.is_whole()) {
      why_not = fmt::format("{} is made of integers, and used at points", field.name);
    }
    if (const PointTask task{id}; value.is_scatter()) {
      add(before, task);
      if (std::ranges::any_of(task.gathers(program), [&](ir::Id gather) {
            return table_of(program[gather]).has_value();
          })) {
        why_not = fmt::format("what {} takes at {} depends on a field that changes", field.name,
                              step.points[value.slot].name);
      }
    }
  }
  std::vector<PointTask> tasks;
  for (const ir::Row& row : program.rows) {
    if (const PointTask own{.rows = {row}}; tasks.empty() || !tasks.back().absorb(own, program)) {
      tasks.push_back(own);
    }
  }
  std::ranges::for_each(tasks, [&](const PointTask& task) { add(after, task); });
  for (std::size_t slot = 0; slot < step.reductions.size(); ++slot) {
    if (step.reductions[slot].series) {
      reductions.push_back(slot);
    }
  }
  if (tables.size() > max_tables) {
    why_not = fmt::format("it has more than {} reads and writes at points", max_tables);
  }
}

}  // namespace kiln::detail
