#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <cstddef>
#include <ranges>
#include <type_traits>

#include "kiln/detail/export.hpp"
#include "kiln/detail/memory.hpp"
#include "kiln/device_span.hpp"
#include "kiln/stream_ref.hpp"

namespace kiln {

namespace detail {

template <class T>
concept HostRange = std::ranges::contiguous_range<T> && std::ranges::sized_range<T>;

template <class T>
concept Memory = HostRange<T> || DeviceRange<std::remove_cvref_t<T> >;

template <class Range>
using ElementOf = std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>;

KILN_API void copy(StreamRef stream, const void* from, std::size_t from_count, void* to,
                   std::size_t to_count, std::size_t element_size);
KILN_API void fill(StreamRef stream, void* to, std::size_t count, const void* element,
                   std::size_t element_size);

}  // namespace detail

/// Copies in `stream`'s order. Each side is a `Buffer`, a `DeviceSpan`, or a contiguous range on
/// the host, which must stay valid until the copy has run. Their sizes must be equal.
template <detail::Memory From, detail::Memory To>
void copy(StreamRef stream, From&& from, To&& to) {
  using Element = detail::ElementOf<To>;
  static_assert(!std::is_const_v<Element>, "the destination of a copy must not be const");
  static_assert(std::is_same_v<const detail::ElementOf<From>, const Element>,
                "a copy converts nothing, so both sides must have the same element type");
  static_assert(detail::DeviceValue<Element>, "these elements cannot be copied as bytes");
  detail::require_usable(detail::BufferAccess::allocation(from));
  detail::require_usable(detail::BufferAccess::allocation(to));
  detail::copy(stream, std::data(from), std::size(from), std::data(to), std::size(to),
               sizeof(Element));
}

/// Sets every element to `value`, in `stream`'s order.
template <detail::DeviceValue T>
void fill(StreamRef stream, DeviceSpan<T> to, const std::type_identity_t<T>& value) {
  detail::fill(stream, to.data(), to.size(), &value, sizeof(T));
}

}  // namespace kiln

#endif
