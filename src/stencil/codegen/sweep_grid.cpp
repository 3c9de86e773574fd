#include "stencil/codegen/sweep_grid.hpp"

#include <algorithm>

#include "support/fail.hpp"

namespace kiln::detail {
namespace {

/// How many cells of each plane a band may have, for its planes to stay in the L2 cache until the
/// next layer of blocks has read them again.
std::int64_t band_cells(const Group& group, std::int64_t cache_size) {
  const auto [before, after] = reach_along(group.program, group.layouts.axes[2]);
  const std::int64_t layer = std::int64_t{group.tiling.cells.z} * group.tiling.threads.z;
  const std::int64_t planes = before + after + (layer * std::ssize(group.program.fields));
  return std::max<std::int64_t>(cache_size * 3 / 5 / (planes * (group.program.is_double ? 8 : 4)),
                                4096);
}

/// Where the tiles start along x: at the start of a cache line, or as near to one as takes no more
/// blocks.
std::int64_t origin_along_x(const SweepGrid& grid, const Tiling& tiling) {
  const std::int64_t size = std::int64_t{tiling.cells.x} * tiling.threads.x;
  const auto aligned = [&](std::int64_t cells) { return grid.begin[0] / cells * cells; };
  const auto blocks = [&](std::int64_t cells) {
    return divide_up(grid.end[0] - aligned(cells), size);
  };
  std::int64_t cells = tiling.cells.x;
  while (cells > 1 && cells < 8 * tiling.cells.x && blocks(2 * cells) == blocks(cells)) {
    cells *= 2;
  }
  return aligned(cells);
}

/// The planes of a marched tile with which the device is done soonest.
std::int64_t marched_length(const Group& group, std::int64_t planes, std::int64_t columns,
                            std::int64_t concurrent_blocks) {
  const std::int64_t warm_up = group.rings.warm_up() + group.rings.ahead;
  const auto rounds = [&](std::int64_t length) {
    return divide_up(columns * divide_up(planes, length), concurrent_blocks) * (length + warm_up);
  };
  const std::int64_t least_parts = divide_up(planes, group.tiling.cells.z);
  std::int64_t best = divide_up(planes, least_parts);
  for (std::int64_t parts = least_parts; parts <= planes; parts += 1 + (parts / 16)) {
    best = std::ranges::min(best, divide_up(planes, parts), {}, rounds);
  }
  return best;
}

/// Fills in how blocks map to cells, and gives their number.
std::int64_t divide_into_blocks(SweepGrid& grid, const Group& group, std::int64_t batch,
                                const DeviceCapacity& capacity) {
  const Tiling& tiling = group.tiling;
  const std::array<std::int64_t, 3> sizes{tiling.cells.x * tiling.threads.x,
                                          tiling.cells.y * tiling.threads.y,
                                          tiling.cells.z * tiling.threads.z};
  std::array<std::int64_t, 3> blocks{};
  grid.origin = grid.begin;
  grid.origin[0] = origin_along_x(grid, tiling);
  for (std::size_t axis = 0; axis < 3; ++axis) {
    blocks[axis] = divide_up(grid.end[axis] - grid.origin[axis], sizes[axis]);
  }
  if (is_marched(tiling)) {
    const std::int64_t planes = grid.end[2] - grid.begin[2];
    grid.length = static_cast<std::uint32_t>(
        marched_length(group, planes, blocks[0] * blocks[1] * batch, capacity.concurrent_blocks));
    blocks[2] = divide_up(planes, grid.length);
  }
  const std::int64_t bands =
      blocks[2] == 1 || is_marched(tiling)
          ? 1
          : std::min(blocks[1], divide_up(blocks[0] * sizes[0] * blocks[1] * sizes[1],
                                          band_cells(group, capacity.cache_size)));
  const std::int64_t band = divide_up(blocks[1], bands);
  const std::int64_t total = blocks[0] * band * divide_up(blocks[1], band) * blocks[2];
  if (total > std::numeric_limits<int>::max()) {
    fail("the sweep needs {} blocks, which is more than a grid holds; cut it into boxes", total);
  }
  grid.blocks_x = Divisor{blocks[0]};
  grid.band = Divisor{band};
  grid.blocks_z = Divisor{blocks[2]};
  return total;
}

}  // namespace

std::pair<SweepGrid, std::int64_t> divide_sweep(const Group& group, const Binding& binding,
                                                const DeviceCapacity& capacity) {
  SweepGrid grid;
  for (std::size_t place = 0; place < group.program.rank; ++place) {
    const std::size_t axis = group.layouts.axes[place];
    grid.begin[place] = binding.box.begin[axis];
    grid.end[place] = binding.box.end[axis];
    grid.extent[place] = binding.grid[axis];
  }
  const std::int64_t blocks =
      is_empty(binding.box) ? 0 : divide_into_blocks(grid, group, binding.batch_size(), capacity);
  return {grid, blocks};
}

}  // namespace kiln::detail
