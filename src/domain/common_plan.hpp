#pragma once

#include "domain/block_part.hpp"

namespace kiln::detail {

/// Collective. Chooses the one plan by which all ranks take the steps of a loop. One rank proposes
/// it, and all fall back to sweeps if any cannot use it.
LoopPlan choose_common_plan(const DomainStep& step, const Feed& feed, const LoopOptions& options);

/// Chooses a plan for the loop of an edge, which is too small for the tiles that suit the block.
/// The plan's depth divides `steps`, the steps of a cycle.
LoopPlan plan_of_edge(const Loop& loop, int steps, Device device);

/// Why `loop` cannot use `plan`. Empty if it can.
std::string why_not_plan(const Loop& loop, const LoopPlan& plan, Device device);

}  // namespace kiln::detail
