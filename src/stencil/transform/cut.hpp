#pragma once

#include "stencil/transform/regions.hpp"

// A step on a part of a larger grid. Where the part was cut off, it applies the boundary rule as if
// the grid ended there. The cells that this spoils spread inwards by the step's reach, so a part
// with a halo that deep gets its own cells right.
namespace kiln::detail {

enum class AxisCut : std::uint8_t {
  none,
  open,
  wrapped,  ///< A part may go on beyond either end of the axis, into the other.
};

/// By axis.
using Cuts = std::array<AxisCut, 3>;

/// The scalars that `for_part` may add for an axis.
struct PartScalars {
  explicit PartScalars(std::size_t axis);

  std::string origin;  ///< The grid's index of the part's first cell.
  std::string extent;  ///< Of the grid.
  /// The cells that count in its reductions, from the part's first.
  std::string own_begin;
  std::string own_end;
};

/// The same step, with the `index` and `extent` of the grid, and reductions of its own cells.
ir::Program for_part(const ir::Program& program, const Cuts& cuts);

/// The rules that some read meets along an axis.
std::set<Boundary> rules_met(const ir::Program& program, std::size_t axis);

/// How far from a cut one step spoils cells. `are_floating` is by set of points.
int reach_of_step(const ir::Program& program, const Margins& margins, std::size_t axis,
                  const std::vector<bool>& are_floating);

}  // namespace kiln::detail
