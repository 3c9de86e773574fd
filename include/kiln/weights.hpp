#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <optional>

#include "kiln/array_view.hpp"
#include "kiln/detail/export.hpp"
#include "kiln/stencil.hpp"

namespace kiln {

/// As in `scipy.ndimage`.
struct WeightsOptions {
  Boundary mode = Boundary::reflect;
  double cval = 0;
  Extents origin{};  ///< One for each axis, or one for all.
  std::optional<Cache> cache{};
};

/// The stencil of `scipy.ndimage.correlate`, from the field "input" to the field "output". The
/// weights are on the host, and become part of its code.
KILN_API Stencil correlate(const ArrayView<const double>& weights,
                           const WeightsOptions& options = {});

/// The same for `scipy.ndimage.convolve`.
KILN_API Stencil convolve(const ArrayView<const double>& weights,
                          const WeightsOptions& options = {});

}  // namespace kiln

#endif
