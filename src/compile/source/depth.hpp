#pragma once

#include <string_view>

namespace kiln::detail {

/// Throws `ArgumentError` if `text` nests more deeply than a compiler could follow on the calling
/// thread's stack, or than the limits in the manual.
void check_depth(std::string_view text, std::string_view name);

}  // namespace kiln::detail
