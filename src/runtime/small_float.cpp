#include "runtime/small_float.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kiln::detail {
namespace {

struct Layout {
  int fraction_bits;
  int least_exponent;
  int infinity;
};

Layout layout_of(TypeKind kind) {
  return kind == TypeKind::bfloat ? Layout{7, -126, 0x7f80} : Layout{10, -14, 0x7c00};
}

}  // namespace

std::uint16_t narrow(double value, TypeKind kind) {
  const Layout layout = layout_of(kind);
  int magnitude = std::isnan(value) ? 0x7fff : layout.infinity;
  if (std::isfinite(value)) {
    const int exponent = std::max(std::ilogb(value), layout.least_exponent);
    // The leading bit, and any carry out of the fraction, add to the exponent's field.
    const double steps =
        std::nearbyint(std::ldexp(std::abs(value), layout.fraction_bits - exponent));
    magnitude =
        std::min(layout.infinity, ((exponent - layout.least_exponent) << layout.fraction_bits) +
                                      static_cast<int>(steps));
  }
  return static_cast<std::uint16_t>(magnitude | (std::signbit(value) ? 0x8000 : 0));
}

double widen(std::uint16_t bits, TypeKind kind) {
  const Layout layout = layout_of(kind);
  const int magnitude = bits & 0x7fff;
  const int above_least = std::max((magnitude >> layout.fraction_bits) - 1, 0);
  double value = std::ldexp(magnitude - (above_least << layout.fraction_bits),
                            layout.least_exponent + above_least - layout.fraction_bits);
  if (magnitude >= layout.infinity) {
    value = magnitude == layout.infinity ? std::numeric_limits<double>::infinity()
                                         : std::numeric_limits<double>::quiet_NaN();
  }
  return (bits & 0x8000) != 0 ? -value : value;
}

}  // namespace kiln::detail
