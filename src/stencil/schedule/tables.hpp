#pragma once

#include "stencil/schedule/schedule.hpp"

// A pass does no arithmetic at points. For each scatter it is given a table of what to add to each
// cell at each step, and for each gather it fills one with the cells round the points:
//
//     before_1   wavelet -> table 1
//     pass ...   table 1 -> the state -> table 2
//     after_1    table 2 -> traces
//
// A table has rows for the steps of many passes, so the kernels before and after run seldom.
namespace kiln::detail {

/// The tables of a pass, and the groups that fill and drain them. There is a table for each
/// scatter, and for each gather of a field that changes.
struct TablePlan {
  struct Table {
    std::size_t points;
    bool is_gathered;

    auto operator<=>(const Table&) const = default;
  };

  /// `step` must be a result of `specialise`.
  TablePlan(const ir::Program& step, const Roles& roles, const Layouts& layouts);

  /// Whether a pass needs any kernel but its own.
  bool is_used() const { return !before.empty() || !after.empty() || !reductions.empty(); }

  ir::Program program;  ///< The step. Each value with a table has its number in `whole`.
  std::vector<Table> tables;
  std::vector<Group> before;
  std::vector<Group> after;
  std::vector<std::size_t> reductions;  ///< The slots of those that a series keeps.
  std::string why_not;                  ///< Why there can be no pass. Empty if there can.
};

/// The place in `TablePlan::tables` of a gather or scatter, if it has one.
inline std::optional<std::size_t> table_of(const ir::Value& value) {
  return (value.op == ir::Op::gather || value.is_scatter()) && value.whole > 0
             ? std::optional{static_cast<std::size_t>(value.whole - 1)}
             : std::nullopt;
}

}  // namespace kiln::detail
