#pragma once

#include <functional>
#include <string>

#include "kiln/stencil.hpp"

namespace kiln::detail {

/// Runs `work`, which compiles and launches the kernels of a plan. Gives the cause if that fails in
/// a way that another plan may not, and else nothing. Any other error is thrown on; and so is every
/// one unless there `is_another` plan.
std::optional<std::string> try_plan(bool is_another, const std::function<void()>& work);

void warn_of_fallback(const std::string& stencil, const LoopPlan& plan, const std::string& cause);

}  // namespace kiln::detail
