#pragma once

#include "domain/part.hpp"

namespace kiln::detail {

/// Collective. The plan by which all ranks take the steps of a loop.
LoopPlan choose_common_plan(const DomainStep& step, const Feed& feed, const LoopOptions& options);

/// An edge is a small grid, which other tiles suit than its block. Its passes divide `steps`.
LoopPlan plan_of_edge(const Loop& loop, int steps, Device device);

/// Why a loop could not have that plan. Empty if it could.
std::string why_not_plan(const Loop& loop, const LoopPlan& plan, Device device);

}  // namespace kiln::detail
