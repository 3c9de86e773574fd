#pragma once

#include "stencil/run/loop.hpp"

namespace kiln::detail {

/// Takes up to `steps` steps, settles the loop, and gives their count. Throws `ArgumentError`
/// before any is taken.
std::int64_t iterate_until_below(Loop& loop, StreamRef stream, std::int64_t steps,
                                 const Until& until);

}  // namespace kiln::detail
