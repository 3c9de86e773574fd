#pragma once

#include "kiln/tune.hpp"
#include "stencil/run/stencil_state.hpp"

// The stored winners of stencils. Users keep them, so their names must not change.
namespace kiln::detail {

/// What a loop's winner is stored under.
std::string loop_problem(const StencilState& stencil, const StepPlans& plans,
                         const Binding& binding, const Feed& feed, bool has_spares);
/// The same for one step.
std::string step_problem(const StencilState& stencil, const StepPlans& plans,
                         const Binding& binding);

/// A step's variant names its plan and, for sweeps, any tiling. Its pins have the rest of `given`.
Variant to_variant(const Pins& pins);
std::optional<Pins> to_pins(const Variant& variant, Pins given);

/// `plans`, led by the schedule of a winner. Null if that no longer fits, or goes against their
/// pins.
std::shared_ptr<StepPlans> led_by(const Variant& winner, const StepPlans& plans,
                                  const Binding& binding);

/// `plans` or, if a winner is known for that device, those that it leads.
std::shared_ptr<StepPlans> tuned_plans(const StencilState& stencil,
                                       const std::shared_ptr<StepPlans>& plans,
                                       const Binding& binding, Device device);

}  // namespace kiln::detail
