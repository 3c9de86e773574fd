#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <kiln/kiln.hpp>

#include "example_stencils.hpp"
#include "picture.hpp"

/// A stencil of examples/stencils/.
inline kiln::Stencil load_stencil(const std::string& name, kiln::StencilOptions options) {
  options.name = name + ".stencil";
  return kiln::Stencil{example_stencils().at(options.name), options};
}

/// The exit status of an example that returns whether its result is sound.
inline int run_example(bool (*example)()) {
  try {
    return example() ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
