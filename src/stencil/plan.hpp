#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "stencil/binding.hpp"

namespace kiln::detail {

inline constexpr int finish_threads = 512;

/// The device's `Staging`.
enum class Staging : std::uint8_t { none, own_rows, all_rows };

/// All that the generated code depends on, beside the text and the boundaries.
struct Plan {
  struct Field {
    TypeKind kind;
    std::size_t size;
    std::size_t layout;

    bool operator==(const Field&) const = default;
  };

  bool is_double = false;
  bool has_wide_indices = false;
  /// The array's axis for x, y and z. Those from the rank on do not exist, and have one cell.
  std::array<std::size_t, 3> axes{};
  std::vector<Field> fields{};
  std::vector<bool> unit_strides{};  ///< By layout.
  std::size_t lead_layout = 0;
  unsigned width = 1;  ///< How many cells along x one instruction can read.
  Tiling tiling{};
  Staging staging = Staging::none;

  bool operator==(const Plan&) const = default;
};

/// The device's `Layout`.
struct Layout {
  std::array<std::int64_t, 3> extent{1, 1, 1};
  std::array<std::int64_t, 3> stride{};
  std::int64_t component_stride = 0;

  bool operator==(const Layout&) const = default;
};

Layout layout_of(const AnyArrayView& array, const Plan& plan, std::size_t rank);

/// How far the text reads before and after a cell along one of the array's axes.
std::pair<int, int> reach_along(const Analysis& analysis, std::size_t axis);

/// A field's offsets along x, y and z.
std::array<int, 3> offsets_of(const Node& field, const Plan& plan);

/// All of a plan that follows from the arrays alone.
Plan plan_layout(const Analysis& analysis, const Binding& binding);
/// Adds `tiling`, or else the planner's. Throws `ArgumentError`.
Plan with_tiling(const Analysis& analysis, Plan plan, const std::optional<Tiling>& tiling);

Tiling choose_tiling(const Analysis& analysis, const Plan& plan);
Staging choose_staging(const Analysis& analysis, const Plan& plan);

}  // namespace kiln::detail
