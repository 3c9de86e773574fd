#pragma once

#include <bit>

#include "stencil/schedule/schedule.hpp"

// How the blocks of a sweep map to its cells.
namespace kiln::detail {

/// The device's `Divisor`.
struct Divisor {
  explicit Divisor(std::int64_t divisor = 1)
      : value{static_cast<std::uint32_t>(divisor)},
        shift{31 + static_cast<std::uint32_t>(std::bit_width(value - 1))} {
    multiplier = static_cast<std::uint32_t>(((std::uint64_t{1} << shift) + value - 1) / value);
  }

  std::uint32_t value;
  std::uint32_t multiplier = 0;
  std::uint32_t shift;
};

/// The device's `SweepGrid`, which kernels/stencil/tile.cuh explains.
struct SweepGrid {
  std::array<std::int64_t, 3> origin{};
  std::array<std::int64_t, 3> begin{};
  std::array<std::int64_t, 3> end{1, 1, 1};
  std::array<std::int64_t, 3> extent{1, 1, 1};
  Divisor blocks_x{};
  Divisor band{};
  Divisor blocks_z{};
  std::uint32_t length = 0;
};

/// What a sweep's division into blocks needs to know of the device.
struct DeviceCapacity {
  std::int64_t cache_size = 0;         ///< The bytes of the L2 cache.
  std::int64_t concurrent_blocks = 1;  ///< Only a marched sweep needs it.
};

/// Divides the box among blocks, and returns their count for each grid of a batch too. Throws
/// `ArgumentError` if they are too many.
std::pair<SweepGrid, std::int64_t> divide_sweep(const Group& group, const Binding& binding,
                                                const DeviceCapacity& capacity);

}  // namespace kiln::detail
