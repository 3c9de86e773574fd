#pragma once

#include <string_view>

namespace kiln::detail {

/// Throws a `ToolkitError` that gives `failure`, each CUDA library with its version and path, and
/// `remedy`.
[[noreturn]] void fail_with_versions(std::string_view failure, std::string_view remedy);

}  // namespace kiln::detail
