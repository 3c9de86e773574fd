#pragma once

#include "python/casters.hpp"

namespace kiln::bindings {

/// A function that does what `launch` does. It takes the usual call itself, in a fraction of the
/// time, and hands any other to `launch`.
nb::object with_quick_path(nb::handle launch);

}  // namespace kiln::bindings
