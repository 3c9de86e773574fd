#include "stencil/schedule/layouts.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "runtime/overlap.hpp"

namespace kiln::detail {
namespace {

constexpr std::int64_t max_lanes = 32;

/// The count of an array's components if they are interleaved in cells that are contiguous along x,
/// and else 1.
std::int64_t components_in_lanes(const AnyArrayView& array, const Axes& axes, std::size_t rank) {
  const std::int64_t count =
      array.rank() > rank && array.strides()[rank] == 1 && !is_complex(array.element())
          ? array.shape()[rank]
          : 1;
  const auto divides = [&](std::int64_t stride) { return stride % count == 0; };
  return count > 1 && count <= max_lanes && array.strides()[axes[0]] == count &&
                 std::all_of(array.strides().begin(), array.strides().begin() + rank, divides)
             ? count
             : 1;
}

bool comes_in_packs(const AnyArrayView& array, const Layout& layout, std::int64_t components,
                    std::size_t rank, unsigned width) {
  const auto bytes = static_cast<std::int64_t>(width * array.element().size) * components;
  const std::int64_t alignment = std::min<std::int64_t>(16, bytes & -bytes);
  const auto keeps_alignment = [&](std::int64_t stride) {
    return stride * static_cast<std::int64_t>(array.element().size) % alignment == 0;
  };
  const std::span batch = std::span{array.strides().begin(), array.strides().end()}.subspan(
      std::min(rank + 1, array.rank()));
  return layout.extent[0] % width == 0 &&
         (layout.stride[0] == 0 ||
          (layout.stride[0] == 1 && std::bit_cast<std::int64_t>(array.address()) % alignment == 0 &&
           (layout.stride[1] | layout.stride[2] | layout.component_stride) % width == 0 &&
           std::ranges::all_of(batch, keeps_alignment)));
}

/// The margin leaves room for a tile's reach, and for twice an extent.
bool needs_wide_indices(const AnyArrayView& array) {
  const Span span = span_of(array);
  return span.last - span.first > 2'000'000'000 || std::ranges::max(array.shape()) > 1'000'000'000;
}

/// The key that sorts axes by stride. An axis that is broadcast comes last.
std::uint64_t order_of(std::int64_t stride) {
  return static_cast<std::uint64_t>(std::abs(stride)) - 1;
}

unsigned count_marching_threads(const Binding& binding, const Layouts& layouts) {
  constexpr std::int64_t min_cells = 12'000'000;
  constexpr std::int64_t min_side = 96;
  const Extents& grid = binding.grid;
  if (grid.size() < 3 || std::ranges::min(grid) < min_side ||
      grid[0] * grid[1] < min_cells / grid[2]) {
    return 0;
  }
  const std::int64_t packs = divide_up(grid[layouts.axes[0]], layouts.width);
  unsigned threads = 64;
  while (threads > 16 && 100 * divide_up(packs, threads) * threads > 107 * packs) {
    threads /= 2;
  }
  return threads;
}

/// A field with no components can take the layout of one that has some, and so share its indices.
const AnyArrayView& prototype_of(const AnyArrayView& array, const Binding& binding,
                                 const Axes& axes) {
  const std::size_t rank = binding.grid.size();
  const auto has_components = [&](const AnyArrayView& each) {
    return each.rank() > rank && each.shape()[rank] > 1;
  };
  const auto is_alike = [&](const AnyArrayView& other) {
    const Layout own = layout_of(array, axes, rank);
    const Layout others = layout_of(other, axes, rank);
    return own.extent == others.extent && own.stride == others.stride;
  };
  const auto found = std::ranges::find_if(binding.fields, [&](const AnyArrayView& other) {
    return !has_components(array) && has_components(other) && is_alike(other);
  });
  return found != binding.fields.end() ? *found : array;
}

}  // namespace

Layout layout_of(const AnyArrayView& array, const Axes& axes, std::size_t rank) {
  const std::int64_t lanes = components_in_lanes(array, axes, rank);
  Layout layout;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (axes[axis] < rank) {
      layout.extent[axis] = array.shape()[axes[axis]];
      layout.stride[axis] = array.strides()[axes[axis]] / lanes;
    }
  }
  layout.component_stride = array.rank() > rank && lanes == 1 ? array.strides()[rank] : 0;
  return layout;
}

ir::Offset along(const Axes& axes, const ir::Offset& offset) {
  return {offset[axes[0]], offset[axes[1]], offset[axes[2]]};
}

Axes axes_of(const Binding& binding) {
  Axes axes{0, 1, 2};
  const std::span used = std::span{axes}.first(binding.grid.size());
  std::ranges::reverse(used);
  std::ranges::stable_sort(used, {}, [&](std::size_t axis) {
    return order_of(binding.fields[binding.lead].strides()[axis]);
  });
  return axes;
}

Layouts find_layouts(const Binding& binding, const Axes& axes) {
  Layouts found{
      .axes = axes, .width = binding.is_double ? 2U : 4U, .batch_rank = binding.batch.size()};
  for (const auto& [slot, scalar] : binding.device_scalars) {
    found.device_scalars.emplace(slot, ir::element_of(scalar.element()));
  }
  for (const std::vector<AnyArrayView>* const arrays : {&binding.series, &binding.points}) {
    for (const AnyArrayView& array : *arrays) {
      found.other_elements.emplace_back(array.element().kind, array.element().size);
    }
  }
  std::vector<Layout> distinct;
  for (const AnyArrayView& array : binding.fields) {
    const AnyArrayView& prototype = prototype_of(array, binding, axes);
    const Layout layout = layout_of(prototype, axes, binding.grid.size());
    const auto index =
        static_cast<std::size_t>(std::ranges::find(distinct, layout) - distinct.begin());
    if (index == distinct.size()) {
      distinct.push_back(layout);
      found.prototypes.push_back(static_cast<std::size_t>(&prototype - binding.fields.data()));
      found.x_strides.push_back(layout.stride[0] == 1 ? 1 : layout.stride[0] == 0 ? 0 : -1);
      found.stride_sets.push_back(static_cast<std::size_t>(
          std::ranges::find(distinct, layout.stride, &Layout::stride) - distinct.begin()));
    }
    const std::int64_t components = components_in_lanes(array, axes, binding.grid.size());
    found.fields.push_back({array.element().kind, array.element().size, index,
                            is_complex(array.element()) ? 2 : static_cast<int>(components),
                            components > 1});
    found.has_wide_indices = found.has_wide_indices || needs_wide_indices(array);
    found.width = comes_in_packs(array, layout, components, binding.grid.size(), found.width)
                      ? found.width
                      : 1;
  }
  found.marching_threads = count_marching_threads(binding, found);
  return found;
}

AnyArrayView prototype_like(const AnyArrayView& array, const Extents& shape,
                            const ir::Element& element) {
  const std::size_t rank = shape.size();
  const std::size_t all = array.rank() > rank + 1 ? array.rank() : rank;
  std::vector<std::int64_t> extents(array.shape().begin(), array.shape().begin() + all);
  std::vector<std::int64_t> strides(array.strides().begin(), array.strides().begin() + all);
  std::ranges::copy(shape, extents.begin());
  if (all > rank) {
    extents[rank] = 1;
    strides[rank] = 0;
  }
  const Type type{element.kind, element.size};
  AnyArrayView like{nullptr, type, extents, strides};
  const Span span = span_of(like);
  const bool has_components = array.rank() > rank && array.shape()[rank] > 1;
  if (!may_overlap_itself(like) &&
      static_cast<std::size_t>(span.last - span.first) < (has_components ? 1 : 4) * like.size()) {
    return like;
  }
  std::vector<std::size_t> order(all);
  std::iota(order.rbegin(), order.rend(), 0);
  std::erase(order, rank);
  std::ranges::stable_sort(order, {},
                           [&](std::size_t axis) { return order_of(array.strides()[axis]); });
  std::int64_t size = 1;
  for (const std::size_t axis : order) {
    strides[axis] = std::exchange(size, size * extents[axis]);
  }
  return {nullptr, type, extents, strides};
}

}  // namespace kiln::detail
