#pragma once

#include <string_view>

namespace kiln::detail {

/// Throws a `ToolkitError` that gives the problem, each CUDA library with its version and path,
/// and the cure.
[[noreturn]] void fail_with_versions(std::string_view problem, std::string_view cure);

}  // namespace kiln::detail
