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

/// The device's `Domain`.
struct Domain {
  std::array<std::int64_t, 3> origin{};
  std::array<std::int64_t, 3> begin{};
  std::array<std::int64_t, 3> end{1, 1, 1};
  std::array<std::int64_t, 3> extent{1, 1, 1};
  Divisor blocks_x{};
  Divisor band{};
  Divisor blocks_z{};
  std::uint32_t length = 0;
};

/// What a device has for a sweep.
struct SweepRoom {
  std::int64_t cache_size = 0;  ///< Of L2, in bytes.
  std::int64_t places = 1;      ///< The blocks that run at once. Only a march needs it.
};

/// Gives the count of blocks for each grid too. Throws `ArgumentError` if they are too many.
std::pair<Domain, std::int64_t> divide_sweep(const Group& group, const Binding& binding,
                                             const SweepRoom& room);

}  // namespace kiln::detail
