#include "stencil/schedule/point_groups.hpp"

#include <algorithm>
#include <numeric>

#include "stencil/ir/builder.hpp"

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Op;

std::vector<Id> roots_of(const PointTask& task) {
  std::vector<Id> roots(task.rows.size());
  std::ranges::transform(task.rows, roots.begin(), &ir::Row::value);
  return task.scatter ? std::vector{*task.scatter} : roots;
}

}  // namespace

std::optional<std::size_t> PointTask::points(const ir::Program& step) const {
  if (scatter) {
    return step[*scatter].slot;
  }
  // The imaginary part of a row may be 0 at every point.
  const std::set<std::size_t> sets = rows[0].series < step.series.size()
                                         ? step.series[rows[0].series].points
                                         : std::set{step[rows[0].value].slot};
  return sets.empty() ? std::nullopt : std::optional{*sets.begin()};
}

std::vector<Id> PointTask::gathers(const ir::Program& step) const {
  std::vector<Id> values =
      needed_by(step, roots_of(*this), [&](Id id) { return step[id].is_array(); });
  std::erase_if(values, [&](Id id) { return step[id].op != Op::gather; });
  return values;
}

bool PointTask::absorb(const PointTask& other, const ir::Program& step) {
  const bool fits = !scatter && !other.scatter && points(step) == other.points(step);
  if (fits) {
    rows.insert(rows.end(), other.rows.begin(), other.rows.end());
  }
  return fits;
}

Group make_point_group(const ir::Program& step, const PointTask& task,
                       const std::vector<ir::Series>& series,
                       const std::map<Id, std::size_t>& saved) {
  ir::Builder builder{{.file = step.file,
                       .rank = step.rank,
                       .is_double = step.is_double,
                       .rules = step.rules,
                       .fields = step.fields,
                       .scalars = step.scalars,
                       .series = series,
                       .points = step.points,
                       .rows = task.rows}};
  std::map<Id, Id> new_ids;
  for (const Id id : needed_by(step, roots_of(task),
                               [&](Id id) { return step[id].is_array() || saved.contains(id); })) {
    ir::Value value = step[id];
    if (value.is_array()) {
      value = {.op = Op::field, .slot = value.slot, .component = value.component};
    } else if (saved.contains(id)) {
      value = {.op = Op::series, .slot = saved.at(id)};
    }
    std::ranges::transform(value.operands, value.operands.begin(),
                           [&](Id old) { return new_ids.at(old); });
    new_ids[id] = builder.add(std::move(value));
  }
  if (task.scatter) {
    const ir::Value& old = step[step[*task.scatter].operands[0]];
    builder.program.stores.push_back({old.slot, old.component, *task.scatter});
  }
  Group group{std::move(builder).finish([&](Id old) { return new_ids.at(old); }),
              std::vector<std::size_t>(step.fields.size())};
  std::iota(group.arrays.begin(), group.arrays.end(), 0);
  group.is_at_points = true;
  group.points = task.points(step);
  verify(group.program);
  return group;
}

}  // namespace kiln::detail
