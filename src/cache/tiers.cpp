#include "cache/tiers.hpp"

#include <algorithm>
#include <thread>

#include "cache/entry.hpp"
#include "cache/settings.hpp"
#include "kiln/detail/interrupt.hpp"
#include "support/fail.hpp"
#include "support/log.hpp"

namespace kiln::detail {

using namespace std::chrono_literals;

/// The steps of one call to `obtain`.
class Tiers::Lookup {
 public:
  Lookup(std::deque<Tier>& tiers, const Query& query)
      : tiers_{tiers}, query_{query}, key_{query.key.hex()}, seen_(tiers.size()) {}

  CacheOrigin find(CacheOrigin farthest = CacheOrigin::remote) {
    why_not_.clear();
    for (std::size_t index = 0; index < tiers_.size(); ++index) {
      if (tiers_[index].origin <= farthest && take_from(index)) {
        return tiers_[index].origin;
      }
    }
    return CacheOrigin::miss;
  }

  /// Leases are taken nearest first, so only one thread of a process ever asks a farther store.
  bool lease_all() {
    for (; leased_ < tiers_.size(); ++leased_) {
      std::optional<CacheStore::Lease> lease{CacheStore::Lease{}};
      guard(tiers_[leased_], [&](CacheStore& store) { lease = store.try_lease(key_); });
      if (!lease) {
        return false;
      }
      leases_.push_back(std::move(*lease));
    }
    return true;
  }

  void make() {
    log(LogLevel::info, "{} is not in the cache: {}", query_.name,
        why_not_.empty() ? "there is no entry for this source, these options and this toolkit"
                         : why_not_);
    if (const auto variant = query_.make()) {
      for (std::size_t index = 0; index < tiers_.size(); ++index) {
        add_to(index, *variant);
      }
    }
  }

 private:
  /// What a tier held when it was last asked.
  struct Seen {
    std::optional<std::string> entry;
    Variants variants;
  };

  static void warn(Tier& tier, std::string_view failure) {
    log(tier.has_warned.exchange(true) ? LogLevel::debug : LogLevel::warning,
        "the {} cache is failing, so code may be compiled again: {}", to_string(tier.origin),
        failure);
  }

  template <class Call>
  static void guard(Tier& tier, Call call) {
    try {
      call(*tier.store);
    } catch (const std::exception& error) {
      warn(tier, error.what());
    }
  }

  bool take_from(std::size_t index) {
    Seen& seen = seen_[index] = {};
    guard(tiers_[index], [&](CacheStore& store) { seen.entry = store.load(key_); });
    try {
      seen.variants = seen.entry ? decode_entry(query_.key, *seen.entry) : Variants{};
      for (std::size_t at = 0; at < seen.variants.size(); ++at) {
        VariantCheck checked = query_.examine(seen.variants[at]);
        if (checked.why_not.empty()) {
          promote(index, at, checked.refreshed);
          return true;
        }
        if (at == 0) {
          why_not_ = std::move(checked.why_not);
        }
      }
    } catch (const FormatError& error) {
      seen.variants.clear();
      why_not_ = fmt::format("its {} entry is unusable: {}", to_string(tiers_[index].origin),
                             error.what());
      if (tiers_[index].origin == CacheOrigin::remote) {
        warn(tiers_[index], fmt::format("an entry is unusable: {}", error.what()));
      }
    }
    return false;
  }

  /// Copies a hit to the nearer tiers. A refreshed variant also replaces the original, but not in a
  /// remote store, as file stamps are of no use to other machines.
  void promote(std::size_t source, std::size_t at, std::string_view refreshed) {
    Variants& variants = seen_[source].variants;
    const std::string_view hit = refreshed.empty() ? variants[at] : refreshed;
    const bool rewrite = !refreshed.empty() && tiers_[source].origin != CacheOrigin::remote;
    variants.erase(variants.begin() + static_cast<std::ptrdiff_t>(at));
    for (std::size_t index = 0; index < source + (rewrite ? 1 : 0); ++index) {
      add_to(index, hit);
    }
  }

  void add_to(std::size_t index, std::string_view variant) {
    Variants variants = seen_[index].variants;
    variants.insert(variants.begin(), variant);
    guard(tiers_[index],
          [&](CacheStore& store) { store.store(key_, encode_entry(query_.key, variants)); });
  }

  std::deque<Tier>& tiers_;
  const Query& query_;
  std::string key_;
  std::vector<Seen> seen_;
  std::string why_not_;
  std::size_t leased_ = 0;
  std::vector<CacheStore::Lease> leases_;
};

Tiers::Tiers(const CacheOptions& options)
    : disk_{open_disk_store(options)}, max_wait_{options.max_wait} {
  const auto add = [&](std::shared_ptr<CacheStore> store, CacheOrigin origin) {
    Tier& tier = tiers_.emplace_back();
    tier.store = std::move(store);
    tier.origin = origin;
  };
  if (options.max_memory > 0) {
    memory_ = std::make_shared<MemoryStore>(options.max_memory);
    add(memory_, CacheOrigin::memory);
  }
  if (disk_) {
    add(disk_, CacheOrigin::disk);
  }
  for (const auto& store : options.stores) {
    if (!store) {
      fail("one of the cache's stores is null");
    }
    add(store, CacheOrigin::remote);
  }
  if (auto server = open_remote_store(options)) {
    add(std::move(server), CacheOrigin::remote);
  }
}

CacheOrigin Tiers::obtain(const Query& query) {
  Lookup lookup{tiers_, query};
  CacheOrigin origin = lookup.find();
  std::chrono::milliseconds waited{0};
  while (origin == CacheOrigin::miss) {
    const bool our_turn = lookup.lease_all() || waited >= max_wait_;
    if (!our_turn) {
      const auto pause = std::clamp(waited / 8, 1ms, 100ms);
      std::this_thread::sleep_for(pause);
      waited += pause;
      check_interrupt();
    }
    origin = lookup.find();  // Whoever held the lease may have finished meanwhile.
    if (our_turn) {
      break;
    }
  }
  return conclude(lookup, query, origin);
}

std::optional<CacheOrigin> Tiers::find_local(const Query& query) {
  Lookup lookup{tiers_, query};
  const CacheOrigin origin = lookup.find(CacheOrigin::disk);
  return origin != CacheOrigin::miss ? std::optional{conclude(lookup, query, origin)}
                                     : std::nullopt;
}

std::optional<CacheOrigin> Tiers::try_obtain(const Query& query, std::chrono::milliseconds waited) {
  Lookup lookup{tiers_, query};
  if (const CacheOrigin origin = lookup.find(); origin != CacheOrigin::miss) {
    return conclude(lookup, query, origin);
  }
  if (!lookup.lease_all() && waited < max_wait_) {
    return std::nullopt;
  }
  return conclude(lookup, query, lookup.find());
}

CacheOrigin Tiers::conclude(Lookup& lookup, const Query& query, CacheOrigin origin) {
  ++counts_[thread_shard()].by_origin[static_cast<std::size_t>(origin)];
  if (origin == CacheOrigin::miss) {
    lookup.make();
  } else {
    log(LogLevel::debug, "{} came from the {} cache", query.name, to_string(origin));
  }
  return origin;
}

std::optional<fs::path> Tiers::store_source(const fs::path& name, std::string_view text) {
  for (const auto& store : {disk_, open_temporary_store()}) {
    try {
      if (store) {
        return store->store_source(name, text);
      }
    } catch (const FileError& error) {
      log(LogLevel::info, "cannot keep {} for debuggers: {}", name.native(), error.what());
    }
  }
  return std::nullopt;
}

CacheCounters Tiers::counters() const {
  const auto count = [&](CacheOrigin origin) {
    std::uint64_t total = 0;
    for (const Counts& shard : counts_) {
      total += shard.by_origin[static_cast<std::size_t>(origin)];
    }
    return total;
  };
  using enum CacheOrigin;
  return {count(memory), count(disk), count(remote), count(miss)};
}

DiskStore& Tiers::disk() const {
  if (!disk_) {
    fail("this cache uses no disk, as its max_size or KILN_CACHE_MAX_SIZE is 0");
  }
  return *disk_;
}

CacheUsage Tiers::usage() const { return disk_ ? disk_->usage() : CacheUsage{}; }

void Tiers::clear() {
  if (memory_) {
    memory_->clear();
  }
  if (disk_) {
    disk_->clear();
  }
}

}  // namespace kiln::detail
