#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <type_traits>
#include <utility>

#include "kiln/array_view.hpp"
#include "kiln/buffer.hpp"
#include "kiln/device_span.hpp"
#include "kiln/pinned_buffer.hpp"

namespace kiln {

/// What `reinterpret` gives.
template <class Array>
struct Reinterpreted {
  Array array;
};

/// Passes a `Buffer`, `DeviceSpan`, `PinnedBuffer`, pointer or dense view to any pointer parameter.
/// It waives the element type and the order of axes; `const` and alignment are still checked.
template <class Array>
  requires detail::DeviceRange<Array> || std::is_base_of_v<AnyArrayView, Array> ||
           std::is_pointer_v<Array>
Reinterpreted<Array> reinterpret(Array array) {
  return {std::move(array)};
}

template <class T>
Reinterpreted<PinnedBuffer<T> > reinterpret(PinnedBuffer<T> buffer) {
  return {std::move(buffer)};
}

}  // namespace kiln

#endif
