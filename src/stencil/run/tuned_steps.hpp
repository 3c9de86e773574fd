#pragma once

#include "kiln/tune.hpp"
#include "stencil/run/stencil_state.hpp"

// How the tuner's winners for stencils are stored. Users keep those files, so the keys and the
// names in variants must not change.
namespace kiln::detail {

/// The key under which a loop's winner is stored.
std::string loop_problem(const StencilState& stencil, const StepPlans& plans,
                         const Binding& binding, const Feed& feed, bool has_spares);
/// The key under which a single step's winner is stored.
std::string step_problem(const StencilState& stencil, const StepPlans& plans,
                         const Binding& binding);

/// A step's variant names its plan and, for sweeps, any tiling. `to_pins` adds those to `given`,
/// and returns nothing if the variant is invalid or goes against `given`.
Variant to_variant(const Pins& pins);
std::optional<Pins> to_pins(const Variant& variant, Pins given);

/// A copy of `plans` with the schedule of `winner` first. Null if that no longer fits, or goes
/// against their pins.
std::shared_ptr<StepPlans> with_winner_first(const Variant& winner, const StepPlans& plans,
                                             const Binding& binding);

/// `plans`, with the stored winner for `device` first if there is one.
std::shared_ptr<StepPlans> tuned_plans(const StencilState& stencil,
                                       const std::shared_ptr<StepPlans>& plans,
                                       const Binding& binding, Device device);

}  // namespace kiln::detail
