#pragma once

#include "stencil/transform/regions.hpp"

namespace kiln::detail {

/// A temporary is computed wherever it is read beyond a `ghost` side, but a gradient has only the
/// grid's cells. This returns the program with each such temporary shifted: in place of `t[1]`,
/// after `t = u[-2] * index(0)`, it has `u[-1] * (index(0) + 1)`.
ir::Program with_temporaries_in_grid(const ir::Program& program, const Geometry& geometry);

}  // namespace kiln::detail
