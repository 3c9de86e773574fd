#pragma once

#include "stencil/ir/program.hpp"

// Rewrites that look at one value at a time. Only `multiply_by_reciprocals` changes any result.
namespace kiln::detail {

/// Turns each `sum` into additions, in the order of memory if its fields are floating. A tile then
/// has done with each row soon after reading it. `axes` are the array's for x, y and z.
///
///     sum u[1] u[-1] u[0]   ->   (u[-1] + u[0]) + u[1]
ir::Program order_long_sums(const ir::Program& program, const std::array<std::size_t, 3>& axes);

/// Drops what is unused, and puts its value in place of each temporary that is read only at offset
/// zero. Those that are left are the intermediates. None may be needed beyond the grid.
ir::Program drop_plain_temporaries(ir::Program program);

/// Multiplies by the reciprocal of a divisor that is the same for all cells, unless the quotient
/// goes on to a comparison, `floor` or the like. That is right only to rounding.
///
///     (a + b) / n   ->   (a + b) * (1 / n)
ir::Program multiply_by_reciprocals(const ir::Program& program);

}  // namespace kiln::detail
