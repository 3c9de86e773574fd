#include "kiln/array_view.hpp"

#include <fmt/format.h>

#include <functional>
#include <numeric>

#include "runtime/overlap.hpp"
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
  const auto size = static_cast<std::size_t>(bits / 8);
  using enum TypeKind;
  if (code == 17 && bits == 4 && lanes == 2) {
    return {structure, 1, "__nv_fp4x2_e2m1"};
  }
  switch (lanes == 1 && bits % 8 == 0 && bits > 0 ? code : -1) {
    case 0: return {signed_integer, size};
    case 1: return {unsigned_integer, size};
    case 2: return {floating, size};
    case 4: return {bfloat, size};
    case 5: return {structure, size, fmt::format("complex{}", bits)};
    case 6: return {boolean, size};
    case 10: return {structure, size, "__nv_fp8_e4m3"};
    case 11: return {structure, size, "float8_e4m3fnuz"};
    case 12: return {structure, size, "__nv_fp8_e5m2"};
    case 13: return {structure, size, "float8_e5m2fnuz"};
    case 14: return {structure, size, "__nv_fp8_e8m0"};
    default:
      fail("the DLTensor's elements are not plain numbers: code {}, {} bits, {} lanes", code, bits,
           lanes);
  }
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

std::size_t AnyArrayView::size() const noexcept {
  return std::accumulate(shape_.begin(), shape_.end(), std::size_t{1}, std::multiplies<>{});
}

bool AnyArrayView::is_contiguous() const noexcept {
  return is_in_c_order(rank(), shape_.begin(), strides_.begin()) || empty();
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
