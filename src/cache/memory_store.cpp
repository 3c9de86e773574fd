#include "cache/memory_store.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace kiln::detail {

std::array<std::unique_lock<Mutex>, shard_count> MemoryStore::lock_all() {
  std::array<std::unique_lock<Mutex>, shard_count> locks;
  std::ranges::transform(reader_locks_, locks.begin(),
                         [](ReaderLock& reader) { return std::unique_lock{reader.mutex}; });
  return locks;
}

std::optional<std::string> MemoryStore::load(const std::string& key) {
  const std::scoped_lock lock{reader_locks_[thread_shard()].mutex};
  const auto found = entries_.find(key);
  if (found == entries_.end()) {
    return std::nullopt;
  }
  if (found->second.last_use != clock_) {
    found->second.last_use = clock_;
  }
  return found->second.value;
}

void MemoryStore::store(const std::string& key, std::string_view value) {
  if (value.size() > capacity_) {
    return;
  }
  std::string copy{value};
  const auto locks = lock_all();
  Entry& entry = entries_[key];
  size_ += value.size() - entry.value.size();
  entry.value.swap(copy);
  entry.last_use = clock_ + 1;
  clock_ += 2;
  if (size_ > capacity_) {
    evict();
  }
}

// Making room for a tenth at once keeps the sort rare.
void MemoryStore::evict() {
  std::vector<std::pair<std::uint64_t, std::string>> by_age;
  by_age.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) {
    by_age.emplace_back(entry.last_use, key);
  }
  std::ranges::sort(by_age);
  by_age.pop_back();
  for (const auto& [last_use, key] : by_age) {
    if (size_ > capacity_ - (capacity_ / 10)) {
      size_ -= entries_.extract(key).mapped().value.size();
    }
  }
}

std::optional<CacheStore::Lease> MemoryStore::try_lease(const std::string& key) {
  const std::scoped_lock lock{leases_mutex_};
  if (std::exchange(lease_generation_, fork_generation()) != fork_generation()) {
    leased_.clear();
  }
  if (!leased_.insert(key).second) {
    return std::nullopt;
  }
  return Lease{this, [key](MemoryStore* self) {
                 const std::scoped_lock again{self->leases_mutex_};
                 self->leased_.erase(key);
               }};
}

void MemoryStore::clear() {
  const auto locks = lock_all();
  entries_.clear();
  size_ = 0;
}

}  // namespace kiln::detail
