#pragma once

#include "python/scalars.hpp"

namespace kiln::bindings {

/// Reads Python's values as the kernel's arguments, orders their streams, and launches.
void launch_with(const StreamObject& stream, const LaunchConfig& config, const Kernel& kernel,
                 const nb::args& values);

/// One argument that is no array.
detail::Argument read_constant(nb::handle value, const Kernel& kernel, std::size_t index,
                               Scalars& scalars);

}  // namespace kiln::bindings
