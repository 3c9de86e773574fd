#pragma once

#include <array>
#include <forward_list>

#include "kiln/detail/argument.hpp"
#include "kiln/signature.hpp"

// Checks arrays and pointers against a kernel's pointer and `StridedView` parameters.
namespace kiln::detail {

/// Storage for the `StridedView` arguments of one launch, in the device's layout.
using PackedViews = std::forward_list<std::array<std::int64_t, 1 + (2 * Extents::max_rank)>>;

/// Why a pointer or an array cannot go to a parameter.
enum class ArrayMismatch : std::uint8_t {
  none,
  elements,
  partial_vector,  ///< The count of numbers is no multiple of the vector type's lanes.
  read_only,
  no_memory,
  misaligned,
  not_dense,
  rank,
};

/// Checks a pointer or array `argument` against a pointer or view `parameter`.
ArrayMismatch find_mismatch(const Argument& argument, const Parameter& parameter);

/// The alignment of the type that the parameter points to, or 1 if that is unknown.
std::size_t pointee_alignment(const Parameter& parameter);

/// The axes of a `StridedView` parameter, or 0 for any other.
std::size_t view_rank(const Parameter& parameter);

/// Lays `array` out as a `StridedView` in `storage`, and returns its address.
void* pack_view(const AnyArrayView& array, PackedViews& storage);

}  // namespace kiln::detail
