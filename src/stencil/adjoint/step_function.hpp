#pragma once

#include "stencil/ir/program.hpp"

namespace kiln::detail {

/// One step as a function from the fields before it to those after it, with the feed applied. Its
/// stores are all the components of each field that changes.
struct StepFunction {
  ir::Program program;  ///< Its values have no types, but its fields have their elements.
  Box box;
  Extents grid;
  /// The fields through which one step depends on the step before.
  std::set<std::size_t> states{};
  std::set<std::size_t> fed{};  ///< The fields that the feed gives their values.
  /// The series whose rows differ from grid to grid of a batch.
  std::set<std::size_t> batched_series{};

  bool has_rim() const { return box != Box{std::vector<std::int64_t>(grid.size()), grid}; }
};

/// Rewrites `step.program`, which is still the text's, so that it includes the feed. `components`
/// has the count of each field's array, or 1 if it has no such axis. A field that only feeds a
/// state has that state's cells outside the box.
void apply_feed(StepFunction& step, const Feed& feed, const std::vector<int>& components);

}  // namespace kiln::detail
