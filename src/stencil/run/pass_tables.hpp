#pragma once

#include "stencil/run/bound_state.hpp"

namespace kiln::detail {

/// The tables of a loop's passes (schedule/tables.hpp), and the kernels before and after those.
/// Each `fill` is followed by passes for some of its steps, and then by a `drain`.
class PassTables {
 public:
  /// Compiles the kernels and allocates the tables. `warps` is the count that takes each of a
  /// pass's `depth` steps. It refers to `bound` and `plan`.
  PassTables(StreamRef stream, BoundState& bound, const TablePlan& plan, int depth,
             std::int64_t warps);

  const Tables& tables() const { return tables_; }
  Clock clock_at(std::int64_t step) const { return {step, nullptr, step - first_}; }

  bool is_filled() const { return end_ > first_; }
  /// Whether a pass can take those steps with no other `fill`.
  bool has_rows(std::int64_t first, int steps) const {
    return !plan_.is_used() || (is_filled() && first + steps <= end_);
  }

  /// Fills the tables of scatters for `steps` from `first` on, or for as many as they have rows.
  void fill(StreamRef stream, const Binding& binding, std::int64_t first, std::int64_t steps);
  /// Writes the series up to step `end`. `binding` has the arrays that now hold the state.
  void drain(StreamRef stream, const Binding& binding, std::int64_t end);
  /// Drops what was filled. It is for the start of a call, before which points and series may have
  /// changed.
  void forget();

 private:
  void launch(StreamRef stream, const Group& group, const Kernel& kernel, const Binding& binding,
              std::int64_t steps);

  PointIndices& indices_;
  const TablePlan& plan_;
  const ir::Program totals_ = totals_program(plan_);
  std::vector<Kernel> kernels_;  ///< As `emit_tables` lists them.
  Tables tables_;
  std::int64_t rows_ = 0;
  std::list<Workspace> workspaces_;
  bool are_marked_ = false;
  std::int64_t first_ = 0;  ///< The range of steps that the tables are filled for.
  std::int64_t end_ = 0;
};

}  // namespace kiln::detail
