#pragma once

#include <functional>
#include <string>

#include "kiln/stencil.hpp"

namespace kiln::detail {

/// Runs `work`, which compiles and launches the kernels of a plan. If there `is_another` plan, and
/// the failure is one that it may not share, returns the error's text. Any other error is rethrown.
/// Returns nothing on success.
std::optional<std::string> try_plan(bool is_another, const std::function<void()>& work);

void warn_of_fallback(const std::string& stencil, const LoopPlan& plan, const std::string& failure);

}  // namespace kiln::detail
