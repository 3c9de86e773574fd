#pragma once

#include "python/scalars.hpp"

namespace kiln::bindings {

/// Reads Python's values as the kernel's arguments, orders their streams, and launches.
void launch_with(const StreamObject& stream, const LaunchConfig& config, const Kernel& kernel,
                 const nb::args& values);

/// Reads the kernel's argument at `index`, which must not be an array.
detail::Argument read_constant(nb::handle value, const Kernel& kernel, std::size_t index,
                               Scalars& scalars);

}  // namespace kiln::bindings
