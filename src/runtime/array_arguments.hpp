#pragma once

#include <array>
#include <forward_list>
#include <string>

#include "kiln/array_view.hpp"
#include "kiln/signature.hpp"

namespace kiln::detail {

/// Room for the device's `StridedView`s of one launch.
using PackedViews = std::forward_list<std::array<std::int64_t, 1 + (2 * Extents::max_rank)>>;

/// Whether an array of `given` may go where the parameter points to `wanted`.
bool pointees_agree(const Type& given, const Type& wanted);

/// The axes of a `StridedView` parameter, or 0 for any other.
std::size_t view_rank(const Parameter& parameter);

/// Gives the bytes of the `StridedView`, or null if the array does not fit it.
void* pack_view(const AnyArrayView& array, const Parameter& parameter, PackedViews& room);

}  // namespace kiln::detail
