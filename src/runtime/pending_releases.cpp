#include "runtime/pending_releases.hpp"

#include <atomic>
#include <list>
#include <map>
#include <mutex>

#include "kiln/detail/stream_order.hpp"
#include "runtime/capture.hpp"
#include "runtime/event_state.hpp"
#include "runtime/janitor.hpp"
#include "support/immortal.hpp"

namespace kiln::detail {
namespace {

struct PendingRelease {
  Event done;
  std::shared_ptr<void> owner;

  /// Work that has failed, or whose device was reset, will use nothing more either.
  bool is_due() const {
    return !Access::state(done)->context.is_alive() ||
           driver().cuEventQuery(done.handle()) != CUDA_ERROR_NOT_READY;
  }
};

struct PendingReleases {
  std::mutex mutex;
  std::map<CUstream, std::list<PendingRelease>> by_stream;  ///< Oldest first.
  std::atomic<bool> has_any{false};
};

}  // namespace

void release_after(StreamRef stream, std::shared_ptr<void> owner) {
  if (const auto graph = holdings_of(stream)) {
    graph->keep(std::move(owner));
    return;
  }
  const Event done{stream};
  release_finished();
  auto& all = immortal<PendingReleases>();
  const std::scoped_lock lock{all.mutex};
  all.by_stream[stream.handle()].push_back({done, std::move(owner)});
  all.has_any = true;
  wake_janitor();
}

bool release_finished() {
  auto& all = immortal<PendingReleases>();
  if (!all.has_any) {
    return false;
  }
  std::list<PendingRelease> due;  // An owner's release may run any code, so not under the lock.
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
