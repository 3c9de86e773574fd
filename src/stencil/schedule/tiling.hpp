#pragma once

#include "stencil/schedule/layouts.hpp"

// Chooses a sweep's tiling: the cells of each thread, and the threads of each block.
namespace kiln::detail {

/// Which rows a warp passes through shared memory. It mirrors the device's `Staging`; see
/// kernels/stencil/staged_window.cuh.
enum class Staging : std::uint8_t { none, own_rows, all_rows };

/// How far any one read goes before and after a cell, along one of the array's axes.
std::pair<int, int> reach_along(const ir::Program& program, std::size_t axis);

/// Throws `ArgumentError` unless `tiling` suits a sweep whose packs have `width` cells.
void check_tiling(const Tiling& tiling, unsigned width, std::size_t rank);

Tiling choose_tiling(const ir::Program& program, const Layouts& layouts);
/// Nothing unless marching is likely faster than what `choose_tiling` gives.
std::optional<Tiling> choose_marched_tiling(const ir::Program& program, const Layouts& layouts);
/// The tilings that the tuner times.
std::vector<Tiling> sweep_tilings(const ir::Program& program, const Layouts& layouts);
/// Whether shared memory has room for all that a block of `threads` stores, at a cell for each.
bool can_store_through_warps(const ir::Program& program, Dim3 threads);
Staging choose_staging(const ir::Program& program, const Layouts& layouts, const Tiling& tiling);

}  // namespace kiln::detail
