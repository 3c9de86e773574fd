#pragma once

#include "stencil/adjoint/step_function.hpp"

namespace kiln::detail {

/// What may change smoothly with the arguments that are differentiated by, in this step or through
/// an earlier one. Nothing else needs a gradient.
struct Activity {
  std::vector<bool> values;
  std::set<std::size_t> fields;  ///< As they are before the step.
};

Activity find_activity(const StepFunction& step, const std::set<std::string>& by);

}  // namespace kiln::detail
