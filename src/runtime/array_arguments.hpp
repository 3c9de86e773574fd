#pragma once

#include <array>
#include <forward_list>

#include "kiln/detail/argument.hpp"
#include "kiln/signature.hpp"

namespace kiln::detail {

/// Room for the device's `StridedView`s of one launch.
using PackedViews = std::forward_list<std::array<std::int64_t, 1 + (2 * Extents::max_rank)>>;

/// Why a pointer or an array cannot go to a parameter.
enum class ArrayFault : std::uint8_t {
  none,
  elements,
  partial_vector,  ///< Its numbers do not fill a whole count of the parameter's vectors.
  read_only,
  no_memory,
  misaligned,
  not_dense,
  rank,
};

/// For an argument that is a pointer or an array, and a parameter that is a pointer or a view.
ArrayFault find_fault(const Argument& argument, const Parameter& parameter);

/// That of what the parameter points to, as far as it is known.
std::size_t pointee_alignment(const Parameter& parameter);

/// The axes of a `StridedView` parameter, or 0 for any other.
std::size_t view_rank(const Parameter& parameter);

/// Gives the bytes of the `StridedView`.
void* pack_view(const AnyArrayView& array, PackedViews& room);

}  // namespace kiln::detail
