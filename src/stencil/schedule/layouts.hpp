#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "stencil/front/binding.hpp"

namespace kiln::detail {

/// The array's axis for each of x, y and z. Axes from the rank on do not exist, and have one cell.
using Axes = std::array<std::size_t, 3>;

/// Which of x, y and z (0, 1 or 2) an axis of the array is.
inline std::size_t place_in(const Axes& axes, std::size_t axis) {
  return static_cast<std::size_t>(std::ranges::find(axes, axis) - axes.begin());
}

/// All that generated code assumes of its arrays, so that one kernel serves all with equal layouts.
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
  /// For a marched sweep: the most threads along x that leave few idle. It is 0 unless the grid is
  /// a large volume.
  unsigned marching_threads = 0;
  std::vector<Field> fields{};
  std::vector<std::size_t> prototypes{};  ///< By layout: a field that has it, components and all.
  std::vector<int> x_strides{};           ///< By layout: 1, 0, or -1 for any other.
  /// By layout: the first layout with the same strides, whatever its components and extents.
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

/// Reorders an offset from the array's axes to x, y and z.
ir::Offset along(const Axes& axes, const ir::Offset& offset);

/// Sorts the axes by the strides of the leading field, the least first.
Axes axes_of(const Binding& binding);
Layouts find_layouts(const Binding& binding, const Axes& axes);

/// A scratch array with no address yet, for one component of `array` at the cells of `shape`. It
/// has the same strides, unless those would waste much memory or make cells share it.
AnyArrayView prototype_like(const AnyArrayView& array, const Extents& shape,
                            const ir::Element& element);

inline std::int64_t divide_up(std::int64_t count, std::int64_t size) {
  return (count + size - 1) / size;
}

}  // namespace kiln::detail
