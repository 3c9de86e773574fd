#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "stencil/binding.hpp"

namespace kiln::detail {

inline constexpr int finish_threads = 512;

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
  Tiling tiling{};

  bool operator==(const Plan&) const = default;
};

/// How far the text reads before and after a cell along one of the array's axes.
std::pair<int, int> reach_along(const Analysis& analysis, std::size_t axis);

Plan make_plan(const Analysis& analysis, const Binding& binding,
               const std::optional<Tiling>& tiling);

/// `width` is how many cells along x one instruction can read.
Tiling choose_tiling(const Analysis& analysis, const Plan& plan, unsigned width);

/// The generated `Arguments` struct, in words of 8 bytes.
struct PackedArguments {
  std::vector<std::uint64_t> words;
  std::size_t first_scalar = 0;
  std::size_t first_result =
      0;  ///< One for each reduction; the partials' address and count follow.
  std::int64_t blocks = 0;
};

PackedArguments pack_arguments(const Plan& plan, const Binding& binding,
                               std::span<const AxisBoundary> boundaries);

}  // namespace kiln::detail
