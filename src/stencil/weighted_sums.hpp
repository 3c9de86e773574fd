#pragma once

#include "stencil/plan.hpp"

namespace kiln::detail {

/// The text with the terms of each long weighted sum in the order of memory. A tile then has done
/// with each row soon after reading it, whatever the order of the text and of the array's axes.
Syntax with_sums_in_memory_order(const Analysis& analysis, const Plan& plan);

}  // namespace kiln::detail
