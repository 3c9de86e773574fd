#pragma once

#include "stencil/schedule/march.hpp"

// A sweep with a deep tile marches through it; kernels/stencil/ring.cuh has a diagram.
namespace kiln::detail {

/// A tile of this many planes or more is marched through, if a block is one thread deep.
inline constexpr unsigned min_marched_planes = 32;

inline bool is_marched(const Tiling& tiling) {
  return tiling.cells.z >= min_marched_planes && tiling.threads.z == 1;
}

/// The planes of one field that a marching sweep keeps in shared memory.
struct Ring {
  ir::Id value;
  std::array<Reach, 3> reach{};  ///< Along x, y and z.
  Reach around{};                ///< The reach along z of the reads that also go along x or y.
};

/// The rings of a marching sweep. It reads the other fields from memory, as any sweep does.
struct Rings {
  std::vector<Ring> fields{};
  int ahead = 2;  ///< The planes of each ring that are on their way from memory.
  std::size_t shared_memory = 0;

  /// The rounds before the first plane can be written.
  int warm_up() const;
  /// Null if `value` has no ring.
  const Ring* find(ir::Id value) const;
};

/// Gives a ring to each field that can have one, while shared memory lasts. There are none unless
/// the tiling is marched.
Rings find_rings(const ir::Program& program, const Layouts& layouts, const Tiling& tiling);

}  // namespace kiln::detail
