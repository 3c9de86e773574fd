#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <span>

#include "cache/disk_store.hpp"
#include "cache/memory_store.hpp"
#include "kiln/cache.hpp"
#include "kiln/object_code.hpp"
#include "support/access.hpp"
#include "support/hash.hpp"

namespace kiln::detail {

/// The result of checking one of a key's variants against the present files and tools.
struct VariantCheck {
  std::string why_not{};    ///< Empty if the variant is valid, and the caller has decoded it.
  std::string refreshed{};  ///< If not empty, an equal variant that is quicker to check here.
};

/// One look-up. A key holds several variants, as one source may meet several sets of headers.
struct Query {
  Digest key;
  std::string_view name;  ///< For the log.
  /// Checks a variant, and takes its result if it is valid. May throw `FormatError`.
  std::function<VariantCheck(std::string_view variant)> examine;
  /// Does the work after a miss, and returns the variant to store. Nothing if it is uncacheable.
  std::function<std::optional<std::string>()> make;
};

/// The stores of a `Cache`, nearest first.
class Tiers {
 public:
  explicit Tiers(const CacheOptions& options);

  /// Finds a valid variant, or else makes one. Of all who want the same key, one makes it while the
  /// others wait.
  CacheOrigin obtain(const Query& query);
  /// As `obtain`, but it does not wait. Nothing while someone else holds the lease, unless the
  /// caller has `waited` for the cache's `max_wait` already.
  std::optional<CacheOrigin> try_obtain(const Query& query, std::chrono::milliseconds waited);
  /// Nothing unless the memory or the disk has a variant that `query` takes.
  std::optional<CacheOrigin> find_local(const Query& query);

  /// Puts source text where a debugger can find it. Nothing if there is no such place.
  std::optional<fs::path> store_source(const fs::path& name, std::string_view text);

  CacheCounters counters() const;
  /// Throws `ArgumentError` if the cache uses no disk.
  DiskStore& disk() const;
  CacheUsage usage() const;
  void clear();

 private:
  struct Tier {
    std::shared_ptr<CacheStore> store;
    CacheOrigin origin = CacheOrigin::remote;
    std::atomic<bool> has_warned{false};
  };
  struct alignas(64) Counts {
    std::array<std::atomic<std::uint64_t>, 4> by_origin{};
  };
  class Lookup;

  /// Counts the outcome, and does the work after a miss.
  CacheOrigin conclude(Lookup& lookup, const Query& query, CacheOrigin origin);

  std::shared_ptr<MemoryStore> memory_;
  std::shared_ptr<DiskStore> disk_;
  std::deque<Tier> tiers_;
  std::chrono::milliseconds max_wait_;
  std::array<Counts, shard_count> counts_{};
};

/// The tiers of `cache`, or else of the default cache. It is valid for as long as `cache` is.
std::shared_ptr<Tiers> tiers_of(const std::optional<Cache>& cache);

}  // namespace kiln::detail
