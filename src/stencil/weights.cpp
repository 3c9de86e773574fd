#include "kiln/weights.hpp"

#include <fmt/format.h>

#include <cmath>

#include "stencil/ir/program.hpp"
#include "support/fail.hpp"

namespace kiln {
namespace {

using namespace detail;

constexpr std::int64_t max_weights = 3500;

/// The index of the weight that falls on the cell itself, for each axis.
Extents centre_of(const Extents& shape, const Extents& origin) {
  if (origin.size() > 1 && origin.size() != shape.size()) {
    fail("the origin {} must have one number, or one for each axis of the weights {}",
         to_string(origin), to_string(shape));
  }
  Extents centre = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t shift = origin[origin.size() > 1 ? axis : 0];
    if (shift < -(shape[axis] / 2) || shift > (shape[axis] - 1) / 2) {
      fail("the origin on axis {} is {}, but for {} weights must be from {} to {}", axis, shift,
           shape[axis], -(shape[axis] / 2), (shape[axis] - 1) / 2);
    }
    centre[axis] = (shape[axis] / 2) + shift;
    if (std::max(centre[axis], shape[axis] - 1 - centre[axis]) > ir::max_reach) {
      fail("the weights reach further than the limit of {} cells on axis {}", ir::max_reach, axis);
    }
  }
  return centre;
}

/// `direction` is 1 to correlate, and -1 to convolve.
Stencil from_weights(const char* name, int direction, const ArrayView<const double>& weights,
                     const WeightsOptions& options) {
  const Extents& shape = weights.shape();
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    count *= extent;
  }
  if (shape.empty() || shape.size() > 3 || count == 0 || count > max_weights) {
    fail("{}: the weights have the shape {}, but must have 1 to 3 axes and 1 to {} elements", name,
         to_string(shape), max_weights);
  }
  const Extents centre = centre_of(shape, options.origin);

  std::vector<std::int64_t> offsets(shape.size());
  const std::string zeros = fmt::format("{}", fmt::join(offsets, ","));
  std::string terms;
  for (std::int64_t flat = 0; flat < count; ++flat) {
    const double* weight = weights.data();
    std::int64_t rest = flat;
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      weight += rest % shape[axis] * weights.strides()[axis];
      offsets[axis] = direction * ((rest % shape[axis]) - centre[axis]);
    }
    if (!std::isfinite(*weight)) {
      fail("{}: weight {} is {}, but all must be finite", name, flat, *weight);
    }
    if (*weight != 0) {  // As in SciPy, a NaN under a zero weight does no harm.
      terms += fmt::format(" {} {} * input[{}]", *weight < 0 ? '-' : '+', std::abs(*weight),
                           fmt::join(offsets, ","));
    }
  }
  return Stencil{fmt::format("output[{}] ={}", zeros,
                             terms.empty() ? fmt::format(" 0 && input[{}]", zeros) : terms),
                 {.name = name,
                  .boundary = options.mode,
                  .boundary_value = options.cval,
                  .cache = options.cache}};
}

}  // namespace

Stencil correlate(const ArrayView<const double>& weights, const WeightsOptions& options) {
  return from_weights("correlate", 1, weights, options);
}

Stencil convolve(const ArrayView<const double>& weights, const WeightsOptions& options) {
  return from_weights("convolve", -1, weights, options);
}

}  // namespace kiln
