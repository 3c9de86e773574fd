#pragma once

#include "kiln/array_view.hpp"

namespace kiln::detail {

/// The lowest and highest elements of an array, counted from its address.
struct Span {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

Span span_of(const AnyArrayView& array);

/// Whether two arrays share a byte. Interleaved ones do not. Where it is too hard to tell, true.
bool may_overlap(const AnyArrayView& left, const AnyArrayView& right);

/// Whether two of an array's cells may be one element.
bool may_overlap_itself(const AnyArrayView& array);

}  // namespace kiln::detail
