#include "runtime/overlap.hpp"

#include <bit>
#include <map>
#include <numeric>

namespace kiln::detail {
namespace {

/// Strides in bytes, largest first, each with the most times that it may be taken.
using Strides = std::map<std::int64_t, std::int64_t, std::greater<>>;

/// Whether multiples of the strides from `stride` on can add up to `target`: a bounded Diophantine
/// equation. Returns true once `budget` runs out.
bool can_reach(Strides::const_iterator stride, Strides::const_iterator end, std::int64_t target,
               int& budget) {
  if (stride == end) {
    return target == 0;
  }
  std::int64_t rest = 0;
  std::int64_t divisor = stride->first;
  for (auto later = std::next(stride); later != end; ++later) {
    rest += later->first * later->second;
    divisor = std::gcd(divisor, later->first);
  }
  if (target < 0 || target % divisor != 0) {
    return false;
  }
  for (std::int64_t count = std::min(stride->second, target / stride->first);
       count >= 0 && target - (count * stride->first) <= rest; --count) {
    --budget;
    if (budget < 0 || can_reach(std::next(stride), end, target - (count * stride->first), budget)) {
      return true;
    }
  }
  return false;
}

}  // namespace

Span span_of(const AnyArrayView& array) {
  Span span;
  for (std::size_t axis = 0; axis < array.rank(); ++axis) {
    const std::int64_t reach =
        array.strides()[axis] * std::max<std::int64_t>(array.shape()[axis] - 1, 0);
    (reach < 0 ? span.first : span.last) += reach;
  }
  return span;
}

// The arrays overlap if strides up from the left's lowest byte meet strides down from the right's
// highest.
bool may_overlap(const AnyArrayView& left, const AnyArrayView& right) {
  if (left.empty() || right.empty()) {
    return false;
  }
  const auto size_of = [](const AnyArrayView& array) {
    return static_cast<std::int64_t>(array.element().size);
  };
  const auto lowest_of = [&](const AnyArrayView& array) {
    return std::bit_cast<std::int64_t>(array.address()) + (span_of(array).first * size_of(array));
  };
  const auto highest_of = [&](const AnyArrayView& array) {
    return std::bit_cast<std::int64_t>(array.address()) +
           ((span_of(array).last + 1) * size_of(array)) - 1;
  };
  if (highest_of(right) < lowest_of(left) || highest_of(left) < lowest_of(right)) {
    return false;
  }
  Strides strides;
  for (const AnyArrayView* array : {&left, &right}) {
    strides[1] += size_of(*array) - 1;
    for (std::size_t axis = 0; axis < array->rank(); ++axis) {
      if (array->shape()[axis] > 1 && array->strides()[axis] != 0) {
        strides[std::abs(array->strides()[axis]) * size_of(*array)] += array->shape()[axis] - 1;
      }
    }
  }
  int budget = 1'000'000;
  return can_reach(strides.begin(), strides.end(), highest_of(right) - lowest_of(left), budget);
}

bool may_overlap_itself(const AnyArrayView& array) {
  std::multimap<std::int64_t, std::int64_t> by_stride;
  for (std::size_t axis = 0; axis < array.rank(); ++axis) {
    if (array.shape()[axis] > 1) {
      by_stride.emplace(std::abs(array.strides()[axis]), array.shape()[axis]);
    }
  }
  std::int64_t covered = 0;
  for (const auto& [stride, extent] : by_stride) {
    if (stride <= covered) {
      return !array.empty();
    }
    covered += stride * (extent - 1);
  }
  return false;
}

}  // namespace kiln::detail
