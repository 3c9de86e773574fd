#pragma once

#include <optional>

#include "kiln/stencil.hpp"

namespace kiln::detail {

/// The step from a block to a neighbouring block: -1, 0 or 1 along each axis.
using Direction = std::array<int, 3>;

/// How deep a halo is along each axis, and whether it goes on beyond the ends of the grid.
struct Halo {
  Extents width;
  std::array<bool, 3> wraps{};
};

/// The division of a grid into a block for each rank. Ranks number the blocks in C order.
class Decomposition {
 public:
  /// `counts` has the number of blocks along each axis; a 0, or no counts, leaves it to be chosen.
  /// Throws `ArgumentError`.
  Decomposition(const Extents& grid, const Extents& counts, int ranks);

  Box block_of(int rank) const;
  /// The rank whose block is next to that of `rank`. Nothing if there is no halo in that direction.
  std::optional<int> neighbour(int rank, const Direction& direction, const Halo& halo) const;
  /// The extents of the smallest and of the largest block.
  std::pair<std::int64_t, std::int64_t> block_extents(std::size_t axis) const;

  /// `box` grown by `halo`, and clipped to the grid along the axes that do not wrap.
  Box with_halo(const Box& box, const Halo& halo) const;

  Extents shape;
  Extents blocks;

 private:
  /// The coordinates of a rank's block among the blocks.
  Extents place_of(int rank) const;
  std::int64_t start_of(std::size_t axis, std::int64_t block) const;
};

Box overlap(const Box& first, const Box& second);
Extents extents_of(const Box& box);
Extents zeros(std::size_t count);

}  // namespace kiln::detail
