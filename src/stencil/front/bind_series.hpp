#pragma once

#include "stencil/front/binding.hpp"

namespace kiln::detail {

/// Checks the arrays of points and series, once the batch is known. It gives each the batch's axes,
/// and then two of its own: points and coordinates, or steps and points. Throws `StencilError`.
void arrange_points_and_series(const ir::Program& program, Binding& binding);

/// Checks and arranges one array that has the shape of the series in `slot`, such as its seed.
AnyArrayView arranged_series(const ir::Program& program, std::size_t slot, const Binding& binding,
                             const AnyArrayView& given);

/// Throws `ArgumentError` unless each series has the rows of `steps` steps from `first` on.
void require_rows(const ir::Program& program, const Binding& binding, std::int64_t first,
                  std::int64_t steps);

bool overlaps_series_or_points(const AnyArrayView& array, const Binding& binding);

/// The count of points in a set, or of rows in a series.
inline std::int64_t length_of(const AnyArrayView& array) { return array.shape()[array.rank() - 2]; }

}  // namespace kiln::detail
