#include "runtime/kept_code.hpp"

#include <algorithm>
#include <unordered_map>

#include "cache/settings.hpp"
#include "kiln/module.hpp"
#include "runtime/idle_releases.hpp"
#include "support/hash.hpp"
#include "support/immortal.hpp"

namespace kiln::detail {
namespace {

/// The driver's own records of a load take about this much, however small the code.
constexpr std::size_t least_load_size = std::size_t{64} << 10;

/// Hashes only a sample, as entries are then compared whole. The sample is from the middle, since
/// the ends of one cubin are much like another's.
std::uint64_t hash_of(std::string_view bytes) {
  return hash(bytes.substr(bytes.size() / 2, 240)).low + bytes.size();
}

struct LoadRequest {
  LoadRequest(ObjectCode wanted, bool shared) : code{std::move(wanted)}, is_shared{shared} {}

  bool operator==(const LoadRequest&) const = default;

  ObjectCode code;
  bool is_shared;
  std::uint64_t key = hash_of(data_of(code).bytes);
  /// Which image of a fatbin runs, and what PTX is linked for, depend on the device.
  int capability = code.type() == CodeType::cubin ? 0 : Device::current().compute_capability();
};

class KeptCode {
 public:
  std::shared_ptr<ModuleState> get(const LoadRequest& wanted) {
    if (auto kept = find(wanted)) {
      return kept;
    }
    const Device device = Device::current();
    evict();
    flush_idle_releases(device.id());  // The load is about to wait for the device in any case.

    const std::scoped_lock one_at_a_time{loading_};
    if (auto kept = find(wanted)) {
      return kept;
    }
    auto module = std::make_shared<ModuleState>(wanted.code, device);
    if (wanted.is_shared || module->is_as_loaded()) {
      const std::scoped_lock lock{mutex_};
      entries_.emplace(wanted.key, Entry{wanted, module, ++clock_});
    }
    return module;
  }

  void set_max_size(std::uint64_t bytes) {
    max_size_ = bytes;
    evict();
  }

 private:
  struct Entry {
    /// Whether only the cache owns the module. Only `find` can change that, under the lock.
    bool is_idle() const { return module.use_count() == 1; }
    bool is_stale() const {
      return load.is_shared ? module->has_lost_variables() : !module->is_as_loaded();
    }
    std::size_t size() const { return std::max(module->size(), least_load_size); }

    LoadRequest load;
    std::shared_ptr<ModuleState> module;
    std::uint64_t last_use;
  };
  using Entries = std::unordered_multimap<std::uint64_t, Entry>;

  std::shared_ptr<ModuleState> find(const LoadRequest& wanted) {
    const std::scoped_lock lock{mutex_};
    for (auto [at, end] = entries_.equal_range(wanted.key); at != end; ++at) {
      Entry& entry = at->second;
      if ((wanted.is_shared || entry.is_idle()) && entry.load == wanted && !entry.is_stale()) {
        entry.last_use = ++clock_;
        return entry.module;
      }
    }
    return nullptr;
  }

  /// Drops stale entries, and then the least recently used idle ones until the idle rest fit.
  void evict() {
    const std::scoped_lock lock{mutex_};
    std::erase_if(entries_, [](const auto& each) { return each.second.is_stale(); });
    std::vector<Entries::iterator> idle;
    std::uint64_t size = 0;
    for (auto at = entries_.begin(); at != entries_.end(); ++at) {
      if (at->second.is_idle()) {
        idle.push_back(at);
        size += at->second.size();
      }
    }
    if (size <= max_size_) {
      return;
    }
    std::ranges::sort(idle, {}, [](Entries::iterator at) { return at->second.last_use; });
    for (auto oldest = idle.begin(); size > max_size_ && oldest != idle.end(); ++oldest) {
      size -= (*oldest)->second.size();
      entries_.erase(*oldest);
    }
  }

  LongMutex loading_;
  Mutex mutex_;
  Entries entries_;
  std::uint64_t clock_ = 0;
  std::atomic<std::uint64_t> max_size_{
      size_from_environment("KILN_KEPT_CODE_MAX_SIZE", std::uint64_t{256} << 20)};
};

}  // namespace

std::shared_ptr<ModuleState> load_exclusive(const ObjectCode& code) {
  return immortal<KeptCode>().get({code, false});
}

std::shared_ptr<ModuleState> load_shared(const ObjectCode& code) {
  return immortal<KeptCode>().get({code, true});
}

}  // namespace kiln::detail

void kiln::set_kept_code_max_size(std::uint64_t bytes) {
  detail::immortal<detail::KeptCode>().set_max_size(bytes);
}
