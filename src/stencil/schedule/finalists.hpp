#pragma once

#include "stencil/schedule/loop_planner.hpp"

namespace kiln::detail {

/// Compiles the pass of each plan, and returns the resources that it uses, or nothing if it fails.
using PassCompiler =
    std::function<std::vector<std::optional<Resources>>(const std::vector<LoopPlan>&)>;

/// Chooses the plan that is likely fastest. The leading passes are compiled and costed again, as
/// registers are what the model misjudges most, and a spill can halve a pass's speed. `ranked` must
/// not be empty.
LoopPlan choose_among(std::vector<Estimate> ranked, const LoopPlanner& planner,
                      const CostModel& model, const PassCompiler& compiler);

}  // namespace kiln::detail
