#pragma once

#include "stencil/transform/regions.hpp"

// Puts a temporary's expression, shifted, in place of a read of it:
//
//     t = u[1] - u;  v = t[-1]   ->   v = u - u[-1]
//
// That is exact towards a `ghost` side, and along an axis on which all that it reads wraps.
namespace kiln::detail {

/// Recomputes those temporaries that are needed beyond the grid, where no array could hold them.
/// Throws `ArgumentError` if that makes the program too large.
ir::Program recompute_beyond_edges(const ir::Program& program, const Geometry& geometry);

/// Decides whether to recompute a temporary that takes `cost` multiply-adds, and is read at `reads`
/// offsets, of which zero may be one.
using RecomputeChoice = std::function<bool(const ir::Value& temporary, double cost, int reads)>;

/// Recomputes the chosen temporaries, wherever that is exact.
ir::Program recompute(const ir::Program& program, const Geometry& geometry,
                      const RecomputeChoice& chooses);

}  // namespace kiln::detail
