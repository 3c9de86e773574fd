#include "runtime/retired.hpp"

#include <algorithm>
#include <list>
#include <map>
#include <mutex>

#include "runtime/janitor.hpp"
#include "support/immortal.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t max_retired_size = std::size_t{1} << 30;
constexpr std::size_t least_retired_size = std::size_t{64} << 10;  // So the count has a bound too.

struct Retired {
  std::list<std::function<void()>> releases;
  std::size_t bytes = 0;
};

struct AllRetired {
  bool is_excessive() const {
    std::size_t bytes = 0;
    for (const auto& [device, retired] : by_device) {
      bytes += retired.bytes;
    }
    return bytes > max_retired_size;
  }

  Mutex mutex;
  std::map<int, Retired> by_device;
  /// Held while releases run, so that whoever is short of memory waits for them.
  std::recursive_mutex releasing;
};

void put_back(int device, Retired& retired) {
  auto& all = immortal<AllRetired>();
  const std::scoped_lock lock{all.mutex};
  Retired& kept = all.by_device[device];
  kept.releases.splice(kept.releases.end(), retired.releases);
  kept.bytes += retired.bytes;
}

Retired take_retired(int device) {
  auto& all = immortal<AllRetired>();
  const std::scoped_lock lock{all.mutex};
  return std::exchange(all.by_device[device], {});
}

void release_after_wait(int device, bool always_waits, const std::function<void()>& wait) {
  current_device();  // It throws in a forked child, where the lock may be held for good.
  const std::scoped_lock lock{immortal<AllRetired>().releasing};
  Retired due = take_retired(device);
  try {
    if (always_waits || !due.releases.empty()) {
      wait();
    }
  } catch (...) {
    put_back(device, due);
    throw;
  }
  due.releases.splice(due.releases.end(), take_retired(any_device).releases);
  const RelaxedCaptureScope relaxed;
  for (const auto& release : due.releases) {
    release();
  }
}

}  // namespace

void retire(int device, std::size_t bytes, std::function<void()> release) {
  Retired one{{std::move(release)}, std::max(bytes, least_retired_size)};
  put_back(device, one);
  auto& all = immortal<AllRetired>();
  if (const std::scoped_lock lock{all.mutex}; all.is_excessive()) {
    wake_janitor();
  }
}

void release_retired(int device, const std::function<void()>& wait) {
  release_after_wait(device, true, wait);
}

void release_retired(int device) {
  release_after_wait(device, false, [&] { wait_for_context(primary_context(device)); });
}

void release_excess() {
  auto& all = immortal<AllRetired>();
  if (const std::scoped_lock lock{all.mutex}; !all.is_excessive()) {
    return;
  }
  for (int device = 0; device < device_count(); ++device) {
    release_retired(device);
  }
}

// Freeing pinned memory waits for the context and its green contexts, and a capture takes no
// notice.
void wait_for_context(const Context& context) {
  const ContextScope scope{context.handle};
  const RelaxedCaptureScope relaxed;
  void* page = nullptr;
  check(driver().cuMemHostAlloc(&page, 1, 0), "wait for the device");
  check(driver().cuMemFreeHost(page), "wait for the device");
}

}  // namespace kiln::detail
