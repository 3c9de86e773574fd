#include "runtime/idle_releases.hpp"

#include <algorithm>
#include <list>
#include <map>
#include <mutex>

#include "runtime/release_thread.hpp"
#include "support/immortal.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t max_queued_size = std::size_t{1} << 30;
constexpr std::size_t least_queued_size = std::size_t{64} << 10;  // So the count has a bound too.

struct ReleaseQueue {
  std::list<std::function<void()>> releases;
  std::size_t bytes = 0;
};

struct IdleReleases {
  bool is_excessive() const {
    std::size_t bytes = 0;
    for (const auto& [device, queue] : by_device) {
      bytes += queue.bytes;
    }
    return bytes > max_queued_size;
  }

  Mutex mutex;
  std::map<int, ReleaseQueue> by_device;
  /// Held while releases run, so that whoever is short of memory waits for them.
  std::recursive_mutex releasing;
};

void append_to_queue(int device, ReleaseQueue& queue) {
  auto& all = immortal<IdleReleases>();
  const std::scoped_lock lock{all.mutex};
  ReleaseQueue& kept = all.by_device[device];
  kept.releases.splice(kept.releases.end(), queue.releases);
  kept.bytes += queue.bytes;
}

ReleaseQueue take_queue(int device) {
  auto& all = immortal<IdleReleases>();
  const std::scoped_lock lock{all.mutex};
  return std::exchange(all.by_device[device], {});
}

void release_after_wait(int device, bool always_waits, const std::function<void()>& wait) {
  current_device();  // It throws in a forked child, where the lock may be held for good.
  const std::scoped_lock lock{immortal<IdleReleases>().releasing};
  ReleaseQueue due = take_queue(device);
  try {
    if (always_waits || !due.releases.empty()) {
      wait();
    }
  } catch (...) {
    append_to_queue(device, due);
    throw;
  }
  due.releases.splice(due.releases.end(), take_queue(any_device).releases);
  const RelaxedCaptureScope relaxed;
  for (const auto& release : due.releases) {
    release();
  }
}

}  // namespace

void release_when_idle(int device, std::size_t bytes, std::function<void()> release) {
  ReleaseQueue one{{std::move(release)}, std::max(bytes, least_queued_size)};
  append_to_queue(device, one);
  auto& all = immortal<IdleReleases>();
  if (const std::scoped_lock lock{all.mutex}; all.is_excessive()) {
    wake_release_thread();
  }
}

void flush_idle_releases(int device, const std::function<void()>& wait) {
  release_after_wait(device, true, wait);
}

void flush_idle_releases(int device) {
  release_after_wait(device, false, [&] { wait_for_context(primary_context(device)); });
}

void flush_excess_idle_releases() {
  auto& all = immortal<IdleReleases>();
  if (const std::scoped_lock lock{all.mutex}; !all.is_excessive()) {
    return;
  }
  for (int device = 0; device < device_count(); ++device) {
    flush_idle_releases(device);
  }
}

// Freeing pinned memory waits for the context and its green contexts, and disturbs no capture.
void wait_for_context(const Context& context) {
  const ContextScope scope{context.handle};
  const RelaxedCaptureScope relaxed;
  void* page = nullptr;
  check(driver().cuMemHostAlloc(&page, 1, 0), "wait for the device");
  check(driver().cuMemFreeHost(page), "wait for the device");
}

}  // namespace kiln::detail
