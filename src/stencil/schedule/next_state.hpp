#pragma once

#include "stencil/schedule/roles.hpp"

namespace kiln::detail {

/// Rewrites a step as a function from the state to the next state, as `Fusion::program` describes
/// it. The result stores nothing else, and keeps only the reductions of series.
ir::Program state_to_state(const ir::Program& program, const Binding& binding, const Roles& roles);

}  // namespace kiln::detail
