#include "kiln/cache.hpp"

#include "cache/archive.hpp"
#include "cache/settings.hpp"
#include "cache/tiers.hpp"
#include "support/immortal.hpp"

namespace kiln {

using namespace detail;

namespace {

struct Default {
  Mutex mutex;
  std::optional<Cache> cache;

  /// Each holds the cache under a count of its own, so that threads share none. Null until used.
  struct alignas(64) Lane {
    Mutex mutex;
    std::shared_ptr<Tiers> tiers;
  };
  std::array<Lane, lane_count> lanes;
};

}  // namespace

Cache::Cache(const CacheOptions& options) : state_{std::make_shared<Tiers>(options)} {}

Cache Cache::none() { return Cache{{.max_size = 0, .max_memory = 0, .remote = ""}}; }

CacheCounters Cache::counters() const { return state_->counters(); }

CacheUsage Cache::usage() const { return state_->usage(); }

void Cache::clear() const { state_->clear(); }

std::uint64_t Cache::export_to(const fs::path& path) const {
  return export_entries(state_->disk(), path);
}

std::uint64_t Cache::import_from(const fs::path& path) const {
  return import_entries(state_->disk(), path);
}

Cache default_cache() {
  Default& current = immortal<Default>();
  const std::scoped_lock lock{current.mutex};
  if (!current.cache) {
    current.cache = is_cache_on() ? Cache{} : Cache::none();
  }
  return *current.cache;
}

void set_default_cache(const Cache& cache) {
  std::optional<Cache> former = cache;
  Default& current = immortal<Default>();
  {
    const std::scoped_lock lock{current.mutex};
    current.cache.swap(former);
  }
  for (Default::Lane& lane : current.lanes) {
    const std::scoped_lock lock{lane.mutex};
    lane.tiers.reset();
  }
}

std::shared_ptr<Tiers> detail::tiers_of(const std::optional<Cache>& cache) {
  if (cache) {
    return {std::shared_ptr<void>{}, &*Access::state(*cache)};
  }
  Default::Lane& lane = immortal<Default>().lanes[thread_lane()];
  const std::scoped_lock lock{lane.mutex};
  if (!lane.tiers) {
    const auto holder = std::make_shared<Cache>(default_cache());
    lane.tiers = {holder, &*Access::state(*holder)};
  }
  return lane.tiers;
}

}  // namespace kiln
