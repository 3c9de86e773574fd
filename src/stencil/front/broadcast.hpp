#pragma once

#include "stencil/front/binding.hpp"

namespace kiln::detail {

/// Finds the grid and the batch, as NumPy would broadcast the fields, and gives each field those
/// axes. With a box, the fields need not agree along the text's own axes. Throws `StencilError`.
void broadcast_fields(const ir::Program& program, const std::optional<Box>& box, Binding& binding);

/// Puts the text's own axes first, then that of the components, and then the batch's. In a batch,
/// an array with no components is given one, whose stride is 0.
AnyArrayView to_kernel_order(const AnyArrayView& array, const Binding& binding);
/// The inverse of `to_kernel_order`.
AnyArrayView to_user_order(const AnyArrayView& array, const Binding& binding);

}  // namespace kiln::detail
