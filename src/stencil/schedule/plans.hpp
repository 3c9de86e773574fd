#pragma once

#include "kiln/tune.hpp"
#include "stencil/ir/program.hpp"

// The search space of a loop's plans, and their form in stored tuning results.
namespace kiln::detail {

inline bool uses_passes(const LoopPlan& plan) {
  return plan.method == LoopMethod::fused || plan.method == LoopMethod::resident;
}

/// The candidate plans that use passes, whether or not they can work.
std::vector<LoopPlan> pass_plans(const ir::Program& program, int min_depth, int max_depth);

/// For a plan that uses passes and has no tiling, a copy with each candidate tiling. For any other,
/// the plan alone.
std::vector<LoopPlan> with_tilings(const LoopPlan& plan, const ir::Program& program);

/// Stored tuning results hold variants, so the names in them must not change.
Variant to_variant(const LoopPlan& plan);
/// Nothing if `variant` does not describe a plan.
std::optional<LoopPlan> to_plan(const Variant& variant);

}  // namespace kiln::detail
