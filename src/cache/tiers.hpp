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

/// What a client makes of one of a key's variants.
struct Verdict {
  std::string objection{};  ///< Why it cannot be used. Empty if the client has taken it.
  std::string refreshed{};  ///< If not empty, an equal variant that is quicker to check here.
};

/// One look-up. A key holds several variants, as one source may meet several sets of headers.
struct Query {
  Digest key;
  std::string_view name;  ///< For the log.
  /// May throw `FormatError`.
  std::function<Verdict(std::string_view variant)> examine;
  /// Does the work. Gives nothing if its result must not be kept.
  std::function<std::optional<std::string>()> make;
};

/// The stores of a `Cache`, nearest first.
class Tiers {
 public:
  explicit Tiers(const CacheOptions& options);

  bool is_empty() const { return tiers_.empty(); }

  /// Has `query` take a variant or, once among all who want it, make one.
  CacheOrigin obtain(const Query& query);
  /// The same, but nothing while someone else is making it and the caller has `waited` only a
  /// while.
  std::optional<CacheOrigin> try_obtain(const Query& query, std::chrono::milliseconds waited);
  /// Nothing unless the memory or the disk has a variant that `query` takes.
  std::optional<CacheOrigin> find_nearby(const Query& query);

  /// Puts source text where a debugger can find it. Nothing if there is no such place.
  std::optional<fs::path> store_source(const fs::path& name, std::string_view text);

  CacheCounters counters() const;
  /// Throws `ArgumentError` if it has none.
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
  std::array<Counts, lane_count> counts_{};
};

/// The tiers of `cache`, or else of the default cache. It is valid for as long as `cache` is.
std::shared_ptr<Tiers> tiers_of(const std::optional<Cache>& cache);

}  // namespace kiln::detail
