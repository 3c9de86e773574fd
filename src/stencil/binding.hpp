#pragma once

#include <span>
#include <vector>

#include "kiln/stencil.hpp"
#include "stencil/analysis.hpp"

namespace kiln::detail {

/// A call's arguments, checked against the text and each other. Each list is by slot.
struct Binding {
  std::vector<AnyArrayView> fields;
  std::vector<double> scalars;
  std::vector<double*> results;  ///< Null where the caller gave no place.
  /// The field whose type, axes and extents lead: the first that is written, if any is.
  std::size_t lead = 0;
  bool is_double = false;
  Box box;

  bool is_empty() const;
};

Binding bind_arguments(const Analysis& analysis, std::span<const AxisBoundary> boundaries,
                       const std::vector<StencilArgument>& arguments,
                       const std::optional<Box>& box);

}  // namespace kiln::detail
