#pragma once

#include "python/stencil_options.hpp"

namespace kiln::bindings {

/// A fixed number of a stencil's steps, for kiln.torch and kiln.jax, which pass new arrays to each
/// call.
struct StencilFunction {
  Gradient on(const std::vector<StencilArgument>& arguments) const {
    return {stencil, arguments, options};
  }

  Stencil stencil;
  GradientOptions options;
};

/// A view of an array that a framework has yet to allocate. `description` has its dtype, its shape,
/// its strides (empty for C order), and whether it will have values. The address is a placeholder
/// if it will, and otherwise null.
AnyArrayView read_description(nb::handle description);

/// Reads a stencil's arguments from a dictionary of numbers and such descriptions.
std::vector<StencilArgument> read_described(const nb::dict& values);

}  // namespace kiln::bindings
