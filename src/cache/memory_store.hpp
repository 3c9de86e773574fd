#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <set>
#include <unordered_map>

#include "kiln/cache_store.hpp"
#include "support/fork.hpp"
#include "support/shards.hpp"

namespace kiln::detail {

/// Holds up to a number of bytes, and drops what was used longest ago.
class MemoryStore final : public CacheStore {
 public:
  explicit MemoryStore(std::size_t capacity) : capacity_{capacity} {}

  std::optional<std::string> load(const std::string& key) override;
  void store(const std::string& key, std::string_view value) override;
  std::optional<Lease> try_lease(const std::string& key) override;
  void clear();

 private:
  struct Entry {
    std::string value;
    std::atomic<std::uint64_t> last_use;
  };

  /// A reader locks one of these and a writer all, so readers share no cache line that they write.
  struct alignas(64) ReaderLock {
    Mutex mutex;
  };

  std::array<std::unique_lock<Mutex>, shard_count> lock_all();
  void evict();

  std::size_t capacity_;
  std::array<ReaderLock, shard_count> reader_locks_;
  std::unordered_map<std::string, Entry> entries_;
  std::size_t size_ = 0;
  std::uint64_t clock_ = 0;  ///< Moves only with writes, which is all that eviction can tell apart.

  Mutex leases_mutex_;
  std::set<std::string> leased_;
  unsigned lease_generation_ = 0;  ///< A forked child holds none of its parent's leases.
};

}  // namespace kiln::detail
