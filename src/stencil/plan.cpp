#include "stencil/plan.hpp"

#include <algorithm>
#include <bit>

#include "runtime/overlap.hpp"
#include "support/fail.hpp"

namespace kiln::detail {
namespace {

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
        "warps up to 1024 threads; and min_blocks up to 2048 threads",
        rank, width);
  }
}

}  // namespace

Layout layout_of(const AnyArrayView& array, const Plan& plan, std::size_t rank) {
  Layout layout;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (plan.axes[axis] < rank) {
      layout.extent[axis] = array.shape()[plan.axes[axis]];
      layout.stride[axis] = array.strides()[plan.axes[axis]];
    }
  }
  layout.component_stride = array.rank() > rank ? array.strides()[rank] : 0;
  return layout;
}

std::pair<int, int> reach_along(const Analysis& analysis, std::size_t axis) {
  std::pair reach{0, 0};
  for (const Symbol* field : analysis.all(Symbol::Role::field)) {
    reach = {std::max(reach.first, -field->least[axis]), std::max(reach.second, field->most[axis])};
  }
  return reach;
}

std::array<int, 3> offsets_of(const Node& field, const Plan& plan) {
  std::array<int, 3> offsets{};
  std::ranges::transform(plan.axes, offsets.begin(), [&](std::size_t axis) {
    return axis < field.offsets.size() ? field.offsets[axis] : 0;
  });
  return offsets;
}

Plan plan_layout(const Analysis& analysis, const Binding& binding) {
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
  plan.width = width;
  return plan;
}

Plan with_tiling(const Analysis& analysis, Plan plan, const std::optional<Tiling>& tiling) {
  if (tiling) {
    check_tiling(*tiling, plan.width, analysis.rank);
  }
  plan.tiling = tiling ? *tiling : choose_tiling(analysis, plan);
  plan.staging = choose_staging(analysis, plan);
  return plan;
}

}  // namespace kiln::detail
