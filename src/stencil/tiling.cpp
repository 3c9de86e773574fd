#include <algorithm>

#include "stencil/plan.hpp"

namespace kiln::detail {

Tiling choose_tiling(const Analysis& analysis, const Plan& plan, unsigned width) {
  Tiling tiling{.cells = width, .threads = 256, .min_blocks = 2};
  if (analysis.rank == 2) {
    tiling = {{width, width == 1 ? 8 : 4}, {64, 4}, 2};
  } else if (analysis.rank == 3) {
    tiling = {{width, 2, 4}, {32, 4, 2}, 2};
  }

  // Results stay in registers until the end, and the code grows with every cell.
  std::size_t result_words = 0;
  for (const Symbol* field : analysis.all(Symbol::Role::field)) {
    result_words += field->written.size() * (plan.is_double ? 2 : 1);
  }
  Dim3& cells = tiling.cells;
  const auto count = [&] { return std::size_t{cells.x} * cells.y * cells.z; };
  while (count() > 1 &&
         (count() * result_words > 40 || count() * analysis.syntax.nodes.size() > 8000)) {
    if (cells.y * cells.z == 1) {
      cells.x = 1;
    } else {
      (cells.z > cells.y ? cells.z : cells.y) /= 2;
    }
  }
  return tiling;
}

}  // namespace kiln::detail
