#pragma once

#include <atomic>
#include <cstddef>

namespace kiln::detail {

inline constexpr std::size_t lane_count = 32;

/// A number below `lane_count` that few other threads have, to spread what they all would write.
inline std::size_t thread_lane() {
  static std::atomic<std::size_t> threads{0};
  thread_local const std::size_t lane = threads++ % lane_count;
  return lane;
}

}  // namespace kiln::detail
