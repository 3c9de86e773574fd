#pragma once

#include "stencil/schedule/loop_planner.hpp"

namespace kiln::detail {

/// Compiles the passes of some plans, and gives what each uses. Nothing for one that fails.
using Prober = std::function<std::vector<std::optional<Resources>>(const std::vector<LoopPlan>&)>;

/// The plan that is likely fastest, once it is known what its kernel really uses: registers are
/// what the model misjudges most, and a spill can halve a pass's speed. `ranked` must not be empty.
LoopPlan choose_among(std::vector<Estimate> ranked, const LoopPlanner& planner,
                      const CostModel& model, const Prober& probe);

}  // namespace kiln::detail
