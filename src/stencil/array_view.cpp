#include "kiln/array_view.hpp"

#include <fmt/format.h>

#include "stencil/overlap.hpp"
#include "support/fail.hpp"

namespace kiln {

using namespace detail;

Extents::Extents(std::span<const std::int64_t> values) : size_{values.size()} {
  if (size_ > max_rank) {
    fail("an array has {} axes, but the limit is {}", size_, max_rank);
  }
  std::ranges::copy(values, values_.begin());
}

std::string to_string(const Extents& extents) {
  return fmt::format("({})", fmt::join(extents.begin(), extents.end(), ", "));
}

Type detail::dlpack_type(int device_type, int code, int bits, int lanes) {
  if (device_type != 2 && device_type != 3 && device_type != 13) {  // CUDA's own, pinned, managed.
    fail("the DLTensor is not in CUDA memory: its device type is {}", device_type);
  }
  using enum TypeKind;
  constexpr std::array kinds{signed_integer, unsigned_integer, floating, unknown,
                             bfloat,         unknown,          boolean};
  const auto index = static_cast<std::size_t>(code);
  if (index >= kinds.size() || kinds[index] == unknown || lanes != 1 || bits % 8 != 0) {
    fail("the DLTensor's elements are not plain numbers: code {}, {} bits, {} lanes", code, bits,
         lanes);
  }
  return {kinds[index], static_cast<std::size_t>(bits / 8)};
}

AnyArrayView::AnyArrayView(const void* data, Type element, Extents shape, Extents strides,
                           bool read_only)
    : data_{data},
      element_{std::move(element)},
      shape_{shape},
      strides_{strides.empty() ? shape : strides},
      read_only_{read_only} {
  if (strides_.size() != shape.size()) {
    fail("an array of shape {} cannot have the strides {}", to_string(shape), to_string(strides));
  }
  double span = 1;
  double cells = 1;
  for (std::size_t axis = rank(); axis-- > 0;) {
    if (strides.empty()) {
      strides_[axis] =
          axis + 1 < rank() ? strides_[axis + 1] * std::max<std::int64_t>(shape[axis + 1], 1) : 1;
    }
    cells *= std::max(static_cast<double>(shape[axis]), 1.0);
    span += std::abs(static_cast<double>(strides_[axis])) *
            std::max(static_cast<double>(shape[axis]) - 1, 0.0);
    if (shape[axis] < 0 || std::max(span, cells) > 0x1p48) {
      fail("no array has the shape {}{}", to_string(shape),
           strides.empty() ? "" : " and the strides " + to_string(strides));
    }
  }
}

void AnyArrayView::require(const Type& element, bool to_write) const {
  if (element.kind != element_.kind || element.size != element_.size || (to_write && read_only_)) {
    fail("cannot view a {}{} array as {}", read_only_ ? "read-only " : "", to_string(element_),
         to_string(element));
  }
}

void AnyArrayView::require_within(std::size_t count) const {
  if (const Span span = span_of(*this);
      !empty() && (span.first < 0 || span.last >= static_cast<std::int64_t>(count))) {
    fail("an array of shape {} and strides {} does not lie within {} elements", to_string(shape_),
         to_string(strides_), count);
  }
}

}  // namespace kiln
