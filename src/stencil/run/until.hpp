#pragma once

#include "stencil/run/loop.hpp"

// Iterating until reductions fall below their bounds.
namespace kiln::detail {

/// The bounds of `until`, by the slot of each reduction. Throws `ArgumentError`.
std::map<std::size_t, double> thresholds_of(const ir::Program& program, const Until& until);

/// Takes up to `steps` steps, settles the loop, and gives their count. Throws `ArgumentError`
/// before any is taken.
std::int64_t iterate_until_below(Loop& loop, StreamRef stream, std::int64_t steps,
                                 const Until& until);

}  // namespace kiln::detail
