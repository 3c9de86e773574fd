#pragma once

#include "stencil/schedule/layouts.hpp"

// How a sweep is cut up.
namespace kiln::detail {

/// The device's `Staging`.
enum class Staging : std::uint8_t { none, own_rows, all_rows };

/// How far any one read goes before and after a cell, along one of the array's axes.
std::pair<int, int> reach_along(const ir::Program& program, std::size_t axis);

/// Throws `ArgumentError` unless it suits a sweep.
void check_tiling(const Tiling& tiling, unsigned width, std::size_t rank);

Tiling choose_tiling(const ir::Program& program, const Layouts& layouts);
/// Nothing unless marching is likely faster than that.
std::optional<Tiling> choose_marched_tiling(const ir::Program& program, const Layouts& layouts);
/// Those that are worth timing.
std::vector<Tiling> sweep_tilings(const ir::Program& program, const Layouts& layouts);
/// Whether shared memory has room for all that a block of `threads` stores, at a cell for each.
bool can_store_through_warps(const ir::Program& program, Dim3 threads);
Staging choose_staging(const ir::Program& program, const Layouts& layouts, const Tiling& tiling);

}  // namespace kiln::detail
