#include "runtime/stream_releases.hpp"

#include <atomic>
#include <chrono>
#include <list>
#include <map>
#include <vector>

#include "kiln/detail/stream_order.hpp"
#include "runtime/capture.hpp"
#include "runtime/event_state.hpp"
#include "runtime/release_thread.hpp"
#include "runtime/streams.hpp"
#include "support/immortal.hpp"

namespace kiln::detail {
namespace {

using Clock = std::chrono::steady_clock;

/// A new event costs as much as a launch, so the releases within this time share one.
constexpr std::chrono::microseconds batch_time{500};

struct ReleaseBatch {
  Event done;
  std::vector<std::shared_ptr<void>> owners;
  Clock::time_point made = Clock::now();

  /// Work that has failed, or whose device was reset, will use nothing more either.
  bool is_due() const {
    return !Access::state(done)->context.is_alive() ||
           driver().cuEventQuery(done.handle()) != CUDA_ERROR_NOT_READY;
  }
};

struct StreamReleases {
  Mutex mutex;
  std::map<unsigned long long, std::list<ReleaseBatch>> by_stream;  ///< By id, and oldest first.
  std::atomic<bool> has_any{false};
};

/// A stream's id. Unlike a handle, it is unique across streams, threads and devices.
unsigned long long id_of(StreamRef stream) {
  const StreamQueryScope scope{stream};
  unsigned long long id = 0;
  check(driver().cuStreamGetId(stream.handle(), &id), "identify a stream");
  return id;
}

/// Moves `owner` into the stream's latest batch, if that is younger than `batch_time`.
void join_batch(StreamRef stream, unsigned long long id, std::shared_ptr<void>& owner) {
  auto& all = immortal<StreamReleases>();
  const std::scoped_lock lock{all.mutex};
  const auto pending = all.by_stream.find(id);
  if (pending != all.by_stream.end() && Clock::now() - pending->second.back().made < batch_time) {
    pending->second.back().done.record(stream);
    pending->second.back().owners.push_back(std::move(owner));
  }
}

}  // namespace

void release_after(StreamRef stream, std::shared_ptr<void> owner) {
  if (const auto graph = graph_resources_of(stream)) {
    graph->keep(std::move(owner));
    return;
  }
  const unsigned long long id = id_of(stream);
  join_batch(stream, id, owner);
  if (!owner) {
    return;
  }
  const Event done{stream};
  release_finished();
  auto& all = immortal<StreamReleases>();
  const std::scoped_lock lock{all.mutex};
  all.by_stream[id].push_back({done, {std::move(owner)}});
  all.has_any = true;
  wake_release_thread();
}

bool release_finished() {
  auto& all = immortal<StreamReleases>();
  if (!all.has_any) {
    return false;
  }
  std::list<ReleaseBatch> due;  // An owner's release may run any code, so not under the lock.
  const std::scoped_lock lock{all.mutex};
  const RelaxedCaptureScope relaxed;
  for (auto& [stream, pending] : all.by_stream) {
    while (!pending.empty() && pending.front().is_due()) {
      due.splice(due.end(), pending, pending.begin());
    }
  }
  std::erase_if(all.by_stream, [](const auto& each) { return each.second.empty(); });
  return all.has_any = !all.by_stream.empty();
}

}  // namespace kiln::detail
