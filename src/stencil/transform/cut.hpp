#pragma once

#include "stencil/transform/regions.hpp"

// Adapts a step to a part of a larger grid, for domains. Where the part was cut off, the step
// applies the boundary rule as if the grid ended there. The wrong cells that this makes spread
// inwards by the step's reach, so a part with a halo that deep gets the cells that it owns right.
namespace kiln::detail {

enum class AxisCut : std::uint8_t {
  none,
  open,
  wrapped,  ///< A part may go on beyond either end of the axis, into the other.
};

/// By axis.
using Cuts = std::array<AxisCut, 3>;

/// The names of the scalars that `for_part` may add for an axis.
struct PartScalars {
  explicit PartScalars(std::size_t axis);

  std::string origin;  ///< The grid's index of the part's first cell.
  std::string extent;  ///< Of the grid.
  /// The range of cells that count in the part's reductions, relative to its first cell.
  std::string own_begin;
  std::string own_end;
};

/// Rewrites a step so that `index` and `extent` refer to the whole grid, and reductions cover only
/// the cells that the part owns.
ir::Program for_part(const ir::Program& program, const Cuts& cuts);

/// The boundary rules that some read goes towards along an axis.
std::set<Boundary> rules_met(const ir::Program& program, std::size_t axis);

/// How far from a cut one step gets cells wrong. `are_floating` says for each set of points whether
/// its positions can lie between cells.
int reach_of_step(const ir::Program& program, const Margins& margins, std::size_t axis,
                  const std::vector<bool>& are_floating);

}  // namespace kiln::detail
