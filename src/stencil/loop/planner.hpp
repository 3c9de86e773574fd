#pragma once

#include "kiln/device.hpp"
#include "kiln/tune.hpp"
#include "stencil/loop/fusion.hpp"

namespace kiln::detail {

/// The plans that `device` can run, from the likely fastest on. `may_fuse` is false if a pass would
/// lack its arrays.
std::vector<LoopPlan> rank_plans(const Fusion& fusion, Device device, bool may_fuse);

/// Why `device` cannot run `plan`. Empty if it can.
std::string obstacle_to(const LoopPlan& plan, const Fusion& fusion, Device device);

inline bool uses_passes(const LoopPlan& plan) {
  return plan.method == LoopMethod::fused || plan.method == LoopMethod::resident;
}

/// Tuning results hold these, so the names must not change.
Variant to_variant(const LoopPlan& plan);
/// Nothing if it is no plan.
std::optional<LoopPlan> to_plan(const Variant& variant);

}  // namespace kiln::detail
