#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "stencil/front/binding.hpp"

namespace kiln::detail {

/// The array's axis for x, y and z. Those from the rank on do not exist, and have one cell.
using Axes = std::array<std::size_t, 3>;

/// All that generated code knows of its arrays.
struct Layouts {
  struct Field {
    TypeKind kind;
    std::size_t size;
    std::size_t layout;  ///< Fields of one shape and the same strides share it.

    bool operator==(const Field&) const = default;
  };

  Axes axes{};
  unsigned width = 1;  ///< How many cells along x one instruction can read.
  bool has_wide_indices = false;
  std::vector<Field> fields{};
  std::vector<bool> unit_strides{};  ///< By layout.

  bool operator==(const Layouts&) const = default;
};

/// The device's `Layout`.
struct Layout {
  std::array<std::int64_t, 3> extent{1, 1, 1};
  std::array<std::int64_t, 3> stride{};
  std::int64_t component_stride = 0;

  bool operator==(const Layout&) const = default;
};

Layout layout_of(const AnyArrayView& array, const Axes& axes, std::size_t rank);

/// An offset along x, y and z.
ir::Offset along(const Axes& axes, const ir::Offset& offset);

/// From the leading field's least stride to its greatest.
Axes axes_of(const Binding& binding);
Layouts find_layouts(const Binding& binding, const Axes& axes);

/// A scratch array with no address yet. It has the strides of `array`, unless those would waste
/// much memory or make cells share it.
AnyArrayView model_like(const AnyArrayView& array, const Extents& shape, const Type& element);

inline std::int64_t divide_up(std::int64_t count, std::int64_t size) {
  return (count + size - 1) / size;
}

}  // namespace kiln::detail
