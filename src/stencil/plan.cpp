#include "stencil/plan.hpp"

#include <algorithm>
#include <bit>

#include "stencil/overlap.hpp"
#include "support/fail.hpp"

namespace kiln::detail {
namespace {

/// The device's `Layout`.
struct Layout {
  std::array<std::int64_t, 3> extent{1, 1, 1};
  std::array<std::int64_t, 3> stride{};
  std::int64_t component_stride = 0;

  bool operator==(const Layout&) const = default;
};

/// The device's `Domain`.
struct Domain {
  std::array<std::int64_t, 3> origin{};
  std::array<std::int64_t, 3> begin{};
  std::array<std::int64_t, 3> end{1, 1, 1};
  std::array<std::array<double, 2>, 3> constants{};
  std::uint32_t blocks_x = 0;
  std::uint32_t band = 0;
  std::uint32_t blocks_z = 0;
  std::uint32_t padding = 0;
};

Layout layout_of(const AnyArrayView& array, const Plan& plan, std::size_t rank) {
  Layout layout;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    layout.extent[axis] = array.shape()[plan.axes[axis]];
    layout.stride[axis] = array.strides()[plan.axes[axis]];
  }
  layout.component_stride = array.rank() > rank ? array.strides()[rank] : 0;
  return layout;
}

bool comes_in_packs(const AnyArrayView& array, const Layout& layout, unsigned width) {
  const std::size_t alignment = std::min<std::size_t>(16, width * array.element().size);
  return layout.stride[0] == 1 && std::bit_cast<std::size_t>(array.address()) % alignment == 0 &&
         (layout.extent[0] | layout.stride[1] | layout.stride[2] | layout.component_stride) %
                 width ==
             0;
}

/// The margin leaves room for a tile's reach, and for twice an extent.
bool needs_wide_indices(const AnyArrayView& array) {
  const Span span = span_of(array);
  return span.last - span.first > 2'000'000'000 || std::ranges::max(array.shape()) > 1'000'000'000;
}

void check_tiling(const Tiling& tiling, unsigned width, std::size_t rank) {
  const auto volume = [](Dim3 size) { return static_cast<double>(size.x) * size.y * size.z; };
  const auto fits_rank = [&](Dim3 size) {
    return (rank > 1 || size.y == 1) && (rank > 2 || size.z == 1);
  };
  const double threads = volume(tiling.threads);
  if ((tiling.cells.x != 1 && tiling.cells.x != width) || volume(tiling.cells) < 1 ||
      volume(tiling.cells) > 256 || threads < 32 || threads > 1024 ||
      static_cast<int>(threads) % 32 != 0 || tiling.min_blocks < 1 ||
      tiling.min_blocks * threads > 2048 || !fits_rank(tiling.cells) ||
      !fits_rank(tiling.threads)) {
    fail(
        "a tiling of these arrays has {} axes; 1 to 256 cells, of which 1 or {} along x; whole "
        "warps up "
        "to 1024 threads; and min_blocks up to 2048 threads",
        rank, width);
  }
}

template <class T>
void append(std::vector<std::uint64_t>& words, const T& value) {
  const auto part = std::bit_cast<std::array<std::uint64_t, sizeof(T) / 8>>(value);
  words.insert(words.end(), part.begin(), part.end());
}

std::int64_t divide_up(std::int64_t count, std::int64_t size) { return (count + size - 1) / size; }

/// Fills in how blocks map to cells, and gives their number.
std::int64_t divide_into_blocks(Domain& domain, const Tiling& tiling) {
  const std::array<std::int64_t, 3> sizes{tiling.cells.x * tiling.threads.x,
                                          tiling.cells.y * tiling.threads.y,
                                          tiling.cells.z * tiling.threads.z};
  std::array<std::int64_t, 3> blocks{};
  domain.origin = domain.begin;
  domain.origin[0] -= domain.begin[0] % tiling.cells.x;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    blocks[axis] = divide_up(domain.end[axis] - domain.origin[axis], sizes[axis]);
  }
  // A band has about this many cells in each plane.
  constexpr std::int64_t band_cells = 1 << 16;
  const std::int64_t bands =
      blocks[2] == 1
          ? 1
          : std::min(blocks[1], divide_up(blocks[0] * sizes[0] * blocks[1] * sizes[1], band_cells));
  const std::int64_t band = divide_up(blocks[1], bands);
  const std::int64_t total = blocks[0] * band * divide_up(blocks[1], band) * blocks[2];
  if (total > std::numeric_limits<int>::max()) {
    fail("the sweep needs {} blocks, which is more than a grid holds; cut it into boxes", total);
  }
  domain.blocks_x = static_cast<std::uint32_t>(blocks[0]);
  domain.band = static_cast<std::uint32_t>(band);
  domain.blocks_z = static_cast<std::uint32_t>(blocks[2]);
  return total;
}

}  // namespace

std::pair<int, int> reach_along(const Analysis& analysis, std::size_t axis) {
  std::pair reach{0, 0};
  for (const Symbol* field : analysis.all(Symbol::Role::field)) {
    reach = {std::max(reach.first, -field->least[axis]), std::max(reach.second, field->most[axis])};
  }
  return reach;
}

Plan make_plan(const Analysis& analysis, const Binding& binding,
               const std::optional<Tiling>& tiling) {
  const std::size_t rank = analysis.rank;
  Plan plan{.is_double = binding.is_double, .axes = {0, 1, 2}};
  const std::span used = std::span{plan.axes}.first(rank);
  std::ranges::reverse(used);
  std::ranges::stable_sort(used, {}, [&](std::size_t axis) {
    return std::abs(binding.fields[binding.lead].strides()[axis]);
  });

  unsigned width = plan.is_double ? 2 : 4;
  std::vector<Layout> layouts;
  for (const AnyArrayView& array : binding.fields) {
    const Layout layout = layout_of(array, plan, rank);
    const auto index =
        static_cast<std::size_t>(std::ranges::find(layouts, layout) - layouts.begin());
    if (index == layouts.size()) {
      layouts.push_back(layout);
      plan.unit_strides.push_back(layout.stride[0] == 1);
    }
    plan.fields.push_back({array.element().kind, array.element().size, index});
    plan.has_wide_indices = plan.has_wide_indices || needs_wide_indices(array);
    width = comes_in_packs(array, layout, width) ? width : 1;
  }
  plan.lead_layout = plan.fields[binding.lead].layout;
  if (tiling) {
    check_tiling(*tiling, width, rank);
  }
  plan.tiling = tiling ? *tiling : choose_tiling(analysis, plan, width);
  return plan;
}

PackedArguments pack_arguments(const Plan& plan, const Binding& binding,
                               std::span<const AxisBoundary> boundaries) {
  const std::size_t rank = boundaries.size();
  Domain domain;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::size_t own = plan.axes[axis];
    domain.begin[axis] = binding.box.begin[own];
    domain.end[axis] = binding.box.end[own];
    domain.constants[axis] = {boundaries[own].low_value, boundaries[own].high_value};
  }
  PackedArguments packed;
  packed.blocks = binding.is_empty() ? 0 : divide_into_blocks(domain, plan.tiling);
  append(packed.words, domain);
  for (std::size_t field = 0, layouts = 0; field < plan.fields.size(); ++field) {
    if (plan.fields[field].layout == layouts) {
      append(packed.words, layout_of(binding.fields[field], plan, rank));
      ++layouts;
    }
  }
  for (const AnyArrayView& array : binding.fields) {
    append(packed.words, array.address());
  }
  packed.first_scalar = packed.words.size();
  for (const double scalar : binding.scalars) {
    append(packed.words, scalar);
  }
  packed.first_result = packed.words.size();
  for (const double* const result : binding.results) {
    append(packed.words, result);
  }
  packed.words.insert(packed.words.end(), {0, static_cast<std::uint64_t>(packed.blocks)});
  return packed;
}

}  // namespace kiln::detail
