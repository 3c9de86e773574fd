#pragma once

#include "kiln/gradient.hpp"
#include "stencil/ir/program.hpp"

namespace kiln::detail {

/// A model of each field that is written or fed, each written series and each reduction. What
/// `given` lacks is worked out from the rest. Throws `ArgumentError`.
NamedArrays models_of_results(const ir::Program& program, const NamedArrays& given,
                              const GradientOptions& options);

}  // namespace kiln::detail
