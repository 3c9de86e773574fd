#include "stencil/codegen/point_arguments.hpp"

#include "stencil/codegen/emit.hpp"
#include "stencil/codegen/members.hpp"
#include "stencil/front/bind_series.hpp"

namespace kiln::detail {
namespace {

/// The device's `Bounds`, `Points` and `Cells`.
struct Bounds {
  std::array<std::int64_t, 3> begin{};
  std::array<std::int64_t, 3> end{1, 1, 1};
};

struct Points {
  const void* data;
  std::int64_t count;
  std::int64_t stride;
  std::array<std::int64_t, 3> offsets{};
};

struct Cells {
  const char* data;
  std::array<std::int64_t, 3> stride{};
  Bounds bounds{};
};

Bounds bounds_of(const Box& box, const Axes& axes) {
  Bounds bounds;
  for (std::size_t place = 0; place < box.end.size(); ++place) {
    bounds.begin[place] = box.begin[axes[place]];
    bounds.end[place] = box.end[axes[place]];
  }
  return bounds;
}

Bounds bounds_of(const Extents& shape, std::size_t rank, const Axes& axes) {
  return bounds_of({std::vector<std::int64_t>(rank), std::span{shape.begin(), rank}}, axes);
}

Cells cells_of(const ir::Program& program, const ir::Value& value, const AnyArrayView& array,
               const Axes& axes) {
  const ir::Field& field = program.fields[value.slot];
  const int parts = field.is_complex ? 2 : 1;
  const int component = value.component / parts;
  const std::int64_t offset =
      (component > 0 ? component * array.strides()[program.rank] * parts : 0) +
      (value.component % parts);
  Cells cells{static_cast<const char*>(array.address()) +
                  (offset * static_cast<std::int64_t>(field.element.size)),
              {},
              bounds_of(array.shape(), program.rank, axes)};
  for (std::size_t place = 0; place < program.rank; ++place) {
    cells.stride[place] = array.strides()[axes[place]] * parts;
  }
  return cells;
}

void list_points(Members& members, std::size_t batch_rank, const Binding& binding, const Axes& axes,
                 std::size_t slot) {
  const auto array = [&]() -> const AnyArrayView& { return binding.points[slot]; };
  members.add([] { return "Set points"; },
              [&] {
                Points points{array().address(), length_of(array()), array().strides()[batch_rank]};
                std::ranges::transform(axes, points.offsets.begin(), [&](std::size_t axis) {
                  return static_cast<std::int64_t>(axis) * array().strides()[batch_rank + 1];
                });
                return points;
              });
  members.add_batch_strides([] { return "points"; }, batch_rank, 0, array);
}

/// The threads that a group at points needs for each step.
std::int64_t threads_of(const Group& group, const Binding& binding) {
  return !group.points
             ? 1
             : length_of(binding.points[*group.points]) *
                   (group.program.stores.empty() ? 1 : corners_of(group.program, *group.points));
}

void list_point_members(Members& members, const Group& group, const PointValues& values,
                        SweepArguments& packed) {
  const ir::Program& program = group.program;
  const Binding& binding = values.binding;
  const Axes& axes = group.layouts.axes;
  const std::size_t batch_rank = group.layouts.batch_rank;
  members.add_clock(program);
  members.add([] { return "long long threads, steps"; },
              [&] { return std::array{threads_of(group, binding), values.steps}; });
  members.add([] { return "Bounds box, grid"; },
              [&] {
                return std::array{bounds_of(binding.box, axes),
                                  bounds_of(binding.grid, program.rank, axes)};
              });
  members.add([] { return "PointIndex index"; }, [&] { return values.index; });
  members.add_batch(batch_rank, binding);
  if (group.points) {
    list_points(members, batch_rank, binding, axes, *group.points);
  }
  for_each_cells(program, [&](ir::Id id, bool is_rim) {
    const std::size_t slot = program[id].slot;
    const auto name = [&] { return cells_identifier(program, id, is_rim); };
    const auto array = [&]() -> const AnyArrayView& {
      return binding.fields[is_rim && binding.rims.contains(slot) ? binding.rims.at(slot) : slot];
    };
    members.add(
        [&] {
          return fmt::format("Cells<{}> {}", element_name(program, program.fields[slot].element),
                             name());
        },
        [&] { return cells_of(program, program[id], array(), axes); });
    members.add_batch_strides(name, batch_rank, program.rank + 1, array);
  });
  members.add_series(program, batch_rank, binding.series);
  members.add_tables(program, values.tables);
  packed.first_scalar = members.words.size();
  members.add_scalars(program, binding.scalars);
}

void list_order_members(Members& members, std::size_t batch_rank, const Binding& binding,
                        const Axes& axes, std::size_t points, const Ordering& job) {
  struct Whole {
    Ordering job;
    Bounds box;
    Bounds grid;
  };
  members.add([] { return "Ordering job"; },
              [&] {
                return Whole{job, bounds_of(binding.box, axes),
                             bounds_of(binding.grid, binding.grid.size(), axes)};
              });
  members.add_batch(batch_rank, binding);
  list_points(members, batch_rank, binding, axes, points);
}

void list_totals_members(Members& members, const ir::Program& totals, const Binding& binding,
                         const Tables& tables) {
  members.add_clock(totals);
  members.add_array("struct { const double* values; long long width; } partials",
                    totals.reductions.size(),
                    [&](std::size_t slot) { return tables.partials[slot]; });
  members.add_series(totals, 0, binding.series);
}

}  // namespace

std::string cells_identifier(const ir::Program& program, ir::Id field, bool is_rim) {
  return field_identifier(program, program[field].slot,
                          fmt::format("{}{}", is_rim ? "rim" : "cells", program[field].component));
}

void for_each_cells(const ir::Program& program, const std::function<void(ir::Id, bool)>& visit) {
  std::set<std::pair<ir::Id, bool>> all;
  for (const ir::Value& value : program.values) {
    if (value.op == ir::Op::gather) {
      all.emplace(value.operands[0], true);
    }
    if ((value.op == ir::Op::gather || value.is_scatter()) && !table_of(value)) {
      all.emplace(value.operands[0], false);
    }
  }
  std::ranges::for_each(all, [&](const auto& each) { visit(each.first, each.second); });
}

std::string declare_point_arguments(const Group& group) {
  Members members{true};
  SweepArguments packed;
  list_point_members(members, group, {Binding{}}, packed);
  return members.declaration();
}

SweepArguments pack_point_arguments(const Group& group, const PointValues& values) {
  SweepArguments packed;
  packed.blocks = divide_up(threads_of(group, values.binding) * values.steps, point_threads);
  Members members{false};
  list_point_members(members, group, values, packed);
  packed.words = std::move(members.words);
  return packed;
}

std::string declare_order_arguments(std::size_t batch_rank) {
  Members members{true};
  list_order_members(members, batch_rank, {}, {}, 0, {});
  return members.declaration();
}

Words pack_order_arguments(const Binding& binding, const Axes& axes, std::size_t points,
                           const Ordering& job) {
  Members members{false};
  list_order_members(members, binding.batch.size(), binding, axes, points, job);
  return std::move(members.words);
}

ir::Program totals_program(const TablePlan& plan) {
  const ir::Program& step = plan.program;
  ir::Program totals{.file = step.file, .is_double = step.is_double, .series = step.series};
  for (const std::size_t slot : plan.reductions) {
    totals.reductions.emplace_back(step.reductions[slot]).terms.clear();
  }
  return totals;
}

std::string declare_totals_arguments(const ir::Program& totals) {
  Members members{true};
  list_totals_members(members, totals, {}, {});
  return members.declaration();
}

Words pack_totals_arguments(const ir::Program& totals, const Binding& binding,
                            const Tables& tables) {
  Members members{false};
  list_totals_members(members, totals, binding, tables);
  return std::move(members.words);
}

std::int64_t corners_of(const ir::Program& program, std::size_t points) {
  return program.points[points].element.is_whole() ? 1 : std::int64_t{1} << program.rank;
}

}  // namespace kiln::detail
