#pragma once

#include "kiln/array_view.hpp"

namespace kiln::detail {

/// The offsets of an array's lowest and highest elements, in elements from its address.
struct Span {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

Span span_of(const AnyArrayView& array);

/// Whether two arrays share a byte. Interleaved ones do not. Where it is too hard to tell, true.
bool may_overlap(const AnyArrayView& left, const AnyArrayView& right);

/// Whether two indices of an array may name the same element.
bool may_overlap_itself(const AnyArrayView& array);

}  // namespace kiln::detail
