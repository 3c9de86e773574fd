#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>

#include "kiln/detail/export.hpp"

namespace kiln {

namespace detail {

[[noreturn]] KILN_API void fail_extent(char axis, const std::string& value);

template <std::integral Integer>
constexpr std::uint32_t extent(char axis, Integer value) {
  const auto narrow = static_cast<std::uint32_t>(value);
  if (value < Integer{} || static_cast<Integer>(narrow) != value) {
    fail_extent(axis, std::to_string(value));
  }
  return narrow;
}

}  // namespace detail

/// Up to three extents, from integers of any type. One that does not fit is an error.
struct Dim3 {
  std::uint32_t x = 1;
  std::uint32_t y = 1;
  std::uint32_t z = 1;

  constexpr Dim3() = default;

  template <std::integral X, std::integral Y = int, std::integral Z = int>
  constexpr Dim3(X along_x, Y along_y = 1, Z along_z = 1)
      : x{detail::extent('x', along_x)},
        y{detail::extent('y', along_y)},
        z{detail::extent('z', along_z)} {}

  /// From CUDA's `dim3`.
  template <class Other>
    requires std::integral<decltype(Other::z)>
  constexpr Dim3(const Other& other) : Dim3{other.x, other.y, other.z} {}

  bool operator==(const Dim3&) const = default;
};

struct LaunchConfig {
  Dim3 grid{};   ///< In blocks, with clusters too. An empty grid does nothing.
  Dim3 block{};  ///< In threads.
  /// Dynamic bytes for each block, up to all that the device has.
  std::size_t shared_memory = 0;
  /// The blocks in each cluster, which must divide the grid. From sm_90 on.
  Dim3 cluster_blocks{};
  /// Keeps all blocks resident together, so that they can synchronise.
  bool cooperative = false;
  /// Lets it start before the stream's previous kernel ends. It must then call
  /// `cudaGridDependencySynchronize()` before it reads that one's results. From sm_90 on.
  bool dependent = false;

  bool operator==(const LaunchConfig&) const = default;
};

}  // namespace kiln

#endif
