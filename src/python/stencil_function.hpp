#pragma once

#include "python/stencil_options.hpp"

namespace kiln::bindings {

/// Some steps of a stencil, for kiln.torch and kiln.jax. They bring other arrays to each call.
struct StencilFunction {
  Gradient on(const std::vector<StencilArgument>& arguments) const {
    return {stencil, arguments, options};
  }

  Stencil stencil;
  GradientOptions options;
};

/// An array that a framework has yet to make, from its dtype, its shape, its strides (none for C
/// order), and whether it is to have values. The address of one that has is made up.
AnyArrayView read_description(nb::handle description);

/// From a dictionary of numbers and descriptions.
std::vector<StencilArgument> read_described(const nb::dict& values);

}  // namespace kiln::bindings
