#include "stencil/schedule/layouts.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/overlap.hpp"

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

}  // namespace

Layout layout_of(const AnyArrayView& array, const Axes& axes, std::size_t rank) {
  Layout layout;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (axes[axis] < rank) {
      layout.extent[axis] = array.shape()[axes[axis]];
      layout.stride[axis] = array.strides()[axes[axis]];
    }
  }
  layout.component_stride = array.rank() > rank ? array.strides()[rank] : 0;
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
    return std::abs(binding.fields[binding.lead].strides()[axis]);
  });
  return axes;
}

Layouts find_layouts(const Binding& binding, const Axes& axes) {
  Layouts found{.axes = axes, .width = binding.is_double ? 2U : 4U};
  std::vector<Layout> distinct;
  for (const AnyArrayView& array : binding.fields) {
    const Layout layout = layout_of(array, axes, binding.grid.size());
    const auto index =
        static_cast<std::size_t>(std::ranges::find(distinct, layout) - distinct.begin());
    if (index == distinct.size()) {
      distinct.push_back(layout);
      found.unit_strides.push_back(layout.stride[0] == 1);
    }
    found.fields.push_back({array.element().kind, array.element().size, index});
    found.has_wide_indices = found.has_wide_indices || needs_wide_indices(array);
    found.width = comes_in_packs(array, layout, found.width) ? found.width : 1;
  }
  return found;
}

AnyArrayView model_like(const AnyArrayView& array, const Extents& shape, const Type& element) {
  AnyArrayView like{nullptr, element, shape, std::span{array.strides().begin(), shape.size()}};
  const Span span = span_of(like);
  if (!may_overlap_itself(like) &&
      static_cast<std::size_t>(span.last - span.first) <= 4 * like.size()) {
    return like;
  }
  Axes order{0, 1, 2};
  std::ranges::stable_sort(std::span{order}.first(shape.size()), {},
                           [&](std::size_t axis) { return std::abs(array.strides()[axis]); });
  Extents strides = shape;
  std::int64_t size = 1;
  for (const std::size_t axis : std::span{order}.first(shape.size())) {
    strides[axis] = std::exchange(size, size * shape[axis]);
  }
  return {nullptr, element, shape, strides};
}

}  // namespace kiln::detail
