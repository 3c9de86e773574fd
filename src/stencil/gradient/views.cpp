#include "stencil/gradient/views.hpp"

#include <bit>
#include <numeric>

#include "runtime/overlap.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t array_alignment = 256;
/// Beyond the address of any real array.
constexpr std::size_t unused_addresses = std::size_t{1} << 56;

std::vector<std::int64_t> as_vector(const Extents& extents) {
  return {extents.begin(), extents.end()};
}

}  // namespace

AnyArrayView prototype_for(const Type& element, const Extents& shape,
                           const std::optional<AnyArrayView>& like) {
  std::vector<std::size_t> axes(shape.size());
  std::iota(axes.rbegin(), axes.rend(), 0);
  if (like && like->rank() == shape.size()) {
    std::ranges::stable_sort(axes, {},
                             [&](std::size_t axis) { return std::abs(like->strides()[axis]); });
  }
  Extents strides = shape;
  for (std::int64_t stride = 1; const std::size_t axis : axes) {
    strides[axis] = std::exchange(stride, stride * std::max<std::int64_t>(shape[axis], 1));
  }
  return {nullptr, element, shape, strides};
}

AnyArrayView moved_to(const void* address, const AnyArrayView& array) {
  return {address, array.element(), array.shape(), array.strides()};
}

bool is_dense(const AnyArrayView& array) {
  return has_layout_of(array, prototype_for(array.element(), array.shape(), array));
}

DeviceSpan<std::byte> memory_of(const AnyArrayView& dense) {
  return {static_cast<std::byte*>(const_cast<void*>(dense.address())),
          dense.size() * dense.element().size};
}

bool has_layout_of(const AnyArrayView& array, const AnyArrayView& prototype) {
  bool is_same =
      is_same_element(array.element(), prototype.element()) && array.shape() == prototype.shape();
  for (std::size_t axis = 0; is_same && axis < array.rank(); ++axis) {
    is_same = array.shape()[axis] == 1 || array.strides()[axis] == prototype.strides()[axis];
  }
  return is_same;
}

std::size_t room_for(const AnyArrayView& prototype) {
  const Span span = prototype.empty() ? Span{} : span_of(prototype);
  const std::size_t bytes =
      static_cast<std::size_t>(span.last - span.first + 1) * prototype.element().size;
  return (bytes + array_alignment - 1) / array_alignment * array_alignment;
}

AnyArrayView broadcast_to(const AnyArrayView& array, const Extents& shape) {
  std::vector<std::int64_t> strides(shape.size());
  for (std::size_t axis = 0; axis < array.rank(); ++axis) {
    const std::size_t place = shape.size() - array.rank() + axis;
    strides[place] = array.shape()[axis] == shape[place] ? array.strides()[axis] : 0;
  }
  return {array.address(), array.element(), shape, strides, array.is_read_only()};
}

AnyArrayView slice_of(const AnyArrayView& array, std::size_t axis, std::int64_t first,
                      std::int64_t count, std::int64_t step) {
  Extents shape = array.shape();
  Extents strides = array.strides();
  const std::int64_t offset =
      array.empty() ? 0 : first * strides[axis] * static_cast<std::int64_t>(array.element().size);
  shape[axis] = count;
  strides[axis] *= step;
  return {static_cast<const char*>(array.address()) + offset, array.element(), shape, strides,
          array.is_read_only()};
}

AnyArrayView repeated(const AnyArrayView& array, std::size_t axis, std::int64_t count) {
  std::vector shape = as_vector(array.shape());
  std::vector strides = as_vector(array.strides());
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), count);
  strides.insert(strides.begin() + static_cast<std::ptrdiff_t>(axis), 0);
  return {array.address(), array.element(), shape, strides, array.is_read_only()};
}

AnyArrayView last_axes(const AnyArrayView& array, std::size_t rank) {
  return {array.address(), array.element(), std::span{array.shape()}.last(rank),
          std::span{array.strides()}.last(rank), array.is_read_only()};
}

Extents joined(const Extents& first, const Extents& second) {
  std::vector all = as_vector(first);
  all.insert(all.end(), second.begin(), second.end());
  return all;
}

AnyArrayView Arena::take(const AnyArrayView& prototype) {
  const std::size_t before = std::exchange(bytes_, bytes_ + room_for(prototype));
  return moved_to(stream_ ? buffers_.emplace_back(*stream_, room_for(prototype)).data()
                          : std::bit_cast<std::byte*>((region_ * unused_addresses) + before),
                  prototype);
}

AnyArrayView Arena::take(const AnyArrayView& prototype, const NamedArrays& offers,
                         const std::string& name) {
  const auto offer = offers.find(name);
  const bool suits = offer != offers.end() && !prototype.empty() &&
                     has_layout_of(offer->second, prototype) &&
                     std::bit_cast<std::size_t>(offer->second.address()) % 16 == 0;
  return suits ? moved_to(offer->second.address(), prototype) : take(prototype);
}

}  // namespace kiln::detail
