#pragma once

#include <atomic>
#include <cstddef>

namespace kiln::detail {

inline constexpr std::size_t shard_count = 32;

/// The calling thread's shard, a number below `shard_count` that few other threads have. Counters
/// and locks that all threads would write are split into shards, to avoid contention.
inline std::size_t thread_shard() {
  static std::atomic<std::size_t> threads{0};
  thread_local const std::size_t shard = threads++ % shard_count;
  return shard;
}

}  // namespace kiln::detail
