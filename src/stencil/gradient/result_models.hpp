#pragma once

#include "kiln/gradient.hpp"
#include "stencil/ir/program.hpp"

namespace kiln::detail {

/// A model (see `model_for`) of each field that is written or fed, each written series and each
/// reduction. Shapes and elements that `given` lacks are inferred from the rest. Throws
/// `ArgumentError`.
NamedArrays models_of_results(const ir::Program& program, const NamedArrays& given,
                              const GradientOptions& options);

}  // namespace kiln::detail
