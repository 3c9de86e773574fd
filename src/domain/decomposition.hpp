#pragma once

#include <optional>

#include "kiln/stencil.hpp"

namespace kiln::detail {

/// By axis: -1, 0 or 1.
using Direction = std::array<int, 3>;

/// How deep a halo is along each axis, and whether it goes on beyond the ends of the grid.
struct Halo {
  Extents width;
  std::array<bool, 3> wraps{};
};

/// Which rank has which cells.
class Decomposition {
 public:
  /// It chooses the counts of blocks that are 0. Throws `ArgumentError`.
  Decomposition(const Extents& grid, const Extents& counts, int ranks);

  Box block_of(int rank) const;
  /// Nothing if there is no halo in that direction.
  std::optional<int> neighbour(int rank, const Direction& direction, const Halo& halo) const;
  /// The extents of the smallest and of the largest block.
  std::pair<std::int64_t, std::int64_t> block_extents(std::size_t axis) const;

  /// `box` with a halo, as far as there are cells.
  Box with_halo(const Box& box, const Halo& halo) const;

  Extents shape;
  Extents blocks;

 private:
  Extents place_of(int rank) const;
  std::int64_t start_of(std::size_t axis, std::int64_t block) const;
};

Box overlap(const Box& first, const Box& second);
Extents extents_of(const Box& box);
Extents zeros(std::size_t count);

}  // namespace kiln::detail
