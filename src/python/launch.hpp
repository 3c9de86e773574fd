#pragma once

#include "python/convert.hpp"

namespace kiln::bindings {

/// Reads Python's values as the kernel's arguments, orders their streams, and launches.
void launch_with(const StreamObject& stream, const LaunchConfig& config, const Kernel& kernel,
                 const nb::args& values);

}  // namespace kiln::bindings
