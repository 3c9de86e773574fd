#pragma once

#include <string>

#include "stencil/plan.hpp"

namespace kiln::detail {

/// CUDA source with the kernel `sweep` and, if there are reductions, `finish`. Each takes the one
/// struct that `pack_arguments` fills.
std::string emit_source(const Analysis& analysis, std::span<const AxisBoundary> boundaries,
                        const Plan& plan);

}  // namespace kiln::detail
