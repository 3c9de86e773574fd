#pragma once

#include "python/casters.hpp"

namespace kiln::bindings {

/// Wraps the bound function `launch`. The wrapper handles common calls itself, in a fraction of the
/// time, and passes all others on.
nb::object with_quick_path(nb::handle launch);

}  // namespace kiln::bindings
