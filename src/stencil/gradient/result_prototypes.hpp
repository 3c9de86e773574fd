#pragma once

#include "kiln/gradient.hpp"
#include "stencil/ir/program.hpp"

namespace kiln::detail {

/// A prototype (see `prototype_for`) of each field that is written or fed, each written series and
/// each reduction. Shapes and elements that `given` lacks are inferred from the rest. Throws
/// `ArgumentError`.
NamedArrays prototypes_of_results(const ir::Program& program, const NamedArrays& given,
                                  const GradientOptions& options);

}  // namespace kiln::detail
