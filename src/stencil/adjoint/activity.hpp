#pragma once

#include "stencil/adjoint/step_function.hpp"

namespace kiln::detail {

/// Activity analysis. A value or field is active if it depends differentiably on the arguments in
/// `by`, in this step or through an earlier one. Nothing else needs a gradient.
struct Activity {
  std::vector<bool> values;
  std::set<std::size_t> fields;  ///< As they are before the step.
};

Activity find_activity(const StepFunction& step, const std::set<std::string>& by);

}  // namespace kiln::detail
