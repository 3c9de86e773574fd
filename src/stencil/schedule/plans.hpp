#pragma once

#include "kiln/tune.hpp"
#include "stencil/ir/program.hpp"

// The plans that there are, and their names.
namespace kiln::detail {

inline bool uses_passes(const LoopPlan& plan) {
  return plan.method == LoopMethod::fused || plan.method == LoopMethod::resident;
}

/// The passes that are worth a look, whether or not they can work.
std::vector<LoopPlan> pass_plans(const ir::Program& program, int min_depth, int max_depth);

/// A plan, or if it is a pass with no tiling, that with each tiling that is worth a look.
std::vector<LoopPlan> with_tilings(const LoopPlan& plan, const ir::Program& program);

/// Tuning results hold these, so the names must not change.
Variant to_variant(const LoopPlan& plan);
/// Nothing if it is no plan.
std::optional<LoopPlan> to_plan(const Variant& variant);

}  // namespace kiln::detail
