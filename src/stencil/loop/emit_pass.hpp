#pragma once

#include "stencil/loop/fusion.hpp"

namespace kiln::detail {

/// CUDA source with the kernel `pass`. It takes the one struct that `Pass` fills.
std::string emit_pass(const PassShape& shape);

}  // namespace kiln::detail
