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
    /// The values that lie side by side in a cell: its components, or the parts of a complex
    /// number.
    int lanes = 1;
    bool has_components_in_lanes = false;

    bool operator==(const Field&) const = default;

    /// Where a component of the program is: the array's own component, and the lane.
    std::pair<int, int> place_of(int component) const {
      return has_components_in_lanes ? std::pair{0, component}
                                     : std::pair{component / lanes, component % lanes};
    }
  };

  Axes axes{};
  unsigned width = 1;  ///< How many cells along x one instruction can read.
  bool has_wide_indices = false;
  /// The most threads along x that leave few idle. It is 0 unless the grid is a large volume.
  unsigned marching_threads = 0;
  std::vector<Field> fields{};
  std::vector<std::size_t> models{};  ///< By layout: a field that has it, components and all.
  std::vector<int> x_strides{};       ///< By layout: 1, 0, or -1 for any other.
  /// By layout: the first one with its strides, whatever its components and extents.
  std::vector<std::size_t> stride_sets{};
  std::size_t batch_rank = 0;
  std::map<std::size_t, ir::Element> device_scalars{};
  std::vector<std::pair<TypeKind, std::size_t>> other_elements{};  ///< Of series and points.

  bool operator==(const Layouts&) const = default;

  bool have_same_strides(std::size_t field, std::size_t other) const {
    return stride_sets[fields[field].layout] == stride_sets[fields[other].layout];
  }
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

/// A scratch array with no address yet, for one component of `array` at the cells of `shape`. It
/// has the same strides, unless those would waste much memory or make cells share it.
AnyArrayView model_like(const AnyArrayView& array, const Extents& shape,
                        const ir::Element& element);

inline std::int64_t divide_up(std::int64_t count, std::int64_t size) {
  return (count + size - 1) / size;
}

}  // namespace kiln::detail
