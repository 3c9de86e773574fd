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

  /// Each shard holds the cache under a reference count of its own, so that threads do not contend
  /// for one. Null until used.
  struct alignas(64) Shard {
    Mutex mutex;
    std::shared_ptr<Tiers> tiers;
  };
  std::array<Shard, shard_count> shards;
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
  for (Default::Shard& shard : current.shards) {
    const std::scoped_lock lock{shard.mutex};
    shard.tiers.reset();
  }
}

std::shared_ptr<Tiers> detail::tiers_of(const std::optional<Cache>& cache) {
  if (cache) {
    return {std::shared_ptr<void>{}, &*Access::state(*cache)};
  }
  Default::Shard& shard = immortal<Default>().shards[thread_shard()];
  const std::scoped_lock lock{shard.mutex};
  if (!shard.tiers) {
    const auto holder = std::make_shared<Cache>(default_cache());
    shard.tiers = {holder, &*Access::state(*holder)};
  }
  return shard.tiers;
}

}  // namespace kiln
