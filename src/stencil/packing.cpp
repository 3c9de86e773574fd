#include "stencil/packing.hpp"

#include <algorithm>
#include <bit>

#include "support/fail.hpp"

namespace kiln::detail {
namespace {

/// The device's `Divisor`.
struct Divisor {
  explicit Divisor(std::int64_t divisor = 1)
      : value{static_cast<std::uint32_t>(divisor)},
        shift{31 + static_cast<std::uint32_t>(std::bit_width(value - 1))} {
    multiplier = static_cast<std::uint32_t>(((std::uint64_t{1} << shift) + value - 1) / value);
  }

  std::uint32_t value;
  std::uint32_t multiplier = 0;
  std::uint32_t shift;
};

/// The device's `Domain`.
struct Domain {
  std::array<std::int64_t, 3> origin{};
  std::array<std::int64_t, 3> begin{};
  std::array<std::int64_t, 3> end{1, 1, 1};
  std::array<std::array<double, 2>, 3> constants{};
  Divisor blocks_x{};
  Divisor band{};
  Divisor blocks_z{};
  std::uint32_t padding = 0;
};

/// How many cells of each plane a band may have, for its planes to stay in the L2 cache until the
/// next layer of blocks has read them again.
std::int64_t band_cells(const Analysis& analysis, const Plan& plan, std::int64_t cache_size) {
  const auto [before, after] = reach_along(analysis, plan.axes[2]);
  const std::int64_t layer = std::int64_t{plan.tiling.cells.z} * plan.tiling.threads.z;
  const std::int64_t planes = before + after + (layer * std::ssize(plan.fields));
  return std::max<std::int64_t>(cache_size * 3 / 5 / (planes * (plan.is_double ? 8 : 4)), 4096);
}

/// Fills in how blocks map to cells, and gives their number.
std::int64_t divide_into_blocks(Domain& domain, const Tiling& tiling, std::int64_t band_cells) {
  const std::array<std::int64_t, 3> sizes{tiling.cells.x * tiling.threads.x,
                                          tiling.cells.y * tiling.threads.y,
                                          tiling.cells.z * tiling.threads.z};
  std::array<std::int64_t, 3> blocks{};
  domain.origin = domain.begin;
  domain.origin[0] -= domain.begin[0] % tiling.cells.x;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    blocks[axis] = divide_up(domain.end[axis] - domain.origin[axis], sizes[axis]);
  }
  const std::int64_t bands =
      blocks[2] == 1
          ? 1
          : std::min(blocks[1], divide_up(blocks[0] * sizes[0] * blocks[1] * sizes[1], band_cells));
  const std::int64_t band = divide_up(blocks[1], bands);
  const std::int64_t total = blocks[0] * band * divide_up(blocks[1], band) * blocks[2];
  if (total > std::numeric_limits<int>::max()) {
    fail("the sweep needs {} blocks, which is more than a grid holds; cut it into boxes", total);
  }
  domain.blocks_x = Divisor{blocks[0]};
  domain.band = Divisor{band};
  domain.blocks_z = Divisor{blocks[2]};
  return total;
}

}  // namespace

PackedArguments pack_arguments(const Analysis& analysis, const Plan& plan, const Binding& binding,
                               std::span<const AxisBoundary> boundaries, std::int64_t cache_size) {
  const std::size_t rank = boundaries.size();
  Domain domain;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::size_t own = plan.axes[axis];
    domain.begin[axis] = binding.box.begin[own];
    domain.end[axis] = binding.box.end[own];
    domain.constants[axis] = {boundaries[own].low_value, boundaries[own].high_value};
  }
  PackedArguments packed;
  packed.blocks = binding.is_empty() ? 0
                                     : divide_into_blocks(domain, plan.tiling,
                                                          band_cells(analysis, plan, cache_size));
  append_words(packed.words, domain);
  for (std::size_t field = 0, layouts = 0; field < plan.fields.size(); ++field) {
    if (plan.fields[field].layout == layouts) {
      append_words(packed.words, layout_of(binding.fields[field], plan, rank));
      ++layouts;
    }
  }
  for (const AnyArrayView& array : binding.fields) {
    append_words(packed.words, array.address());
  }
  packed.first_scalar = packed.words.size();
  for (const double scalar : binding.scalars) {
    append_words(packed.words, scalar);
  }
  packed.first_result = packed.words.size();
  for (const double* const result : binding.results) {
    append_words(packed.words, result);
  }
  packed.words.insert(packed.words.end(), {0, static_cast<std::uint64_t>(packed.blocks)});
  return packed;
}

}  // namespace kiln::detail
