#pragma once

#include "stencil/codegen/arguments.hpp"
#include "stencil/schedule/tables.hpp"

// The struct `Arguments` of the kernels for points and tables; see arguments.hpp.
namespace kiln::detail {

/// What one launch of a group at points works on.
struct PointValues {
  const Binding& binding;
  PointIndex index{};  ///< For a scatter.
  const Tables* tables = nullptr;
  std::int64_t steps = 1;
};

/// The name of the `Cells` member for a `field` value: that for its array, or that for its rim.
std::string cells_identifier(const ir::Program& program, ir::Id field, bool is_rim);
/// Calls `visit` with the field and `is_rim` of each `Cells` member that a group has.
void for_each_cells(const ir::Program& program, const std::function<void(ir::Id, bool)>& visit);

std::string declare_point_arguments(const Group& group);
SweepArguments pack_point_arguments(const Group& group, const PointValues& values);

/// The device's `Ordering`, without the bounds at its end.
struct Ordering {
  static constexpr std::int64_t first_run = 64;
  static constexpr std::int64_t ways = 8;
  // NOLINTNEXTLINE(performance-enum-size): it has the size of the device's.
  enum class Task : std::int64_t { sort_runs, merge_runs, mark_cells };

  PointIndex index{};
  const void* unmerged = nullptr;
  std::int64_t run = 0;
  Task task = Task::sort_runs;
  std::int64_t keeps_parts = 0;
};

std::string declare_order_arguments(std::size_t batch_rank);
Words pack_order_arguments(const Binding& binding, const Axes& axes, std::size_t points,
                           const Ordering& job);

/// The step with nothing but the reductions that series keep, as the kernel `totals` sees it.
ir::Program totals_program(const TablePlan& plan);
std::string declare_totals_arguments(const ir::Program& totals);
Words pack_totals_arguments(const ir::Program& totals, const Binding& binding,
                            const Tables& tables);

/// How many corners each of a set's points has.
std::int64_t corners_of(const ir::Program& program, std::size_t points);

}  // namespace kiln::detail
