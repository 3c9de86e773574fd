#pragma once

#include "kiln/tune.hpp"
#include "stencil/run/bound_state.hpp"

namespace kiln::detail {

/// `BoundStencil::tune`. The caller holds the lock.
std::vector<Trial> tune_step(BoundState& bound, StreamRef stream, TuneOptions options);

}  // namespace kiln::detail
