#include "runtime/release_thread.hpp"

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>
#include <vector>

#include "runtime/idle_releases.hpp"
#include "runtime/stream_releases.hpp"
#include "support/immortal.hpp"
#include "support/log.hpp"
#include "support/thread.hpp"

namespace kiln::detail {
namespace {

using namespace std::chrono_literals;

class ReleaseThread {
 public:
  // Constructed after the driver has started, so this handler runs before the driver's own at exit.
  ReleaseThread() {
    std::atexit([] { immortal<ReleaseThread>().stop(); });
  }

  void wake(std::shared_ptr<void> owner) {
    const std::scoped_lock lock{mutex_};
    if (owner) {
      dropped_.push_back(std::move(owner));
    }
    was_woken_ = true;
    if (!is_running_) {
      start_thread([this] { run(); });
      is_running_ = true;
    }
  }

 private:
  void run() {
    for (bool goes_on = true; goes_on;) {
      std::this_thread::sleep_for(10ms);
      busy_process_ = process_id();
      const bool has_more = !is_ending_ && run_releases();
      busy_process_ = 0;
      const std::scoped_lock lock{mutex_};
      goes_on = is_running_ = !is_ending_ && (has_more || was_woken_);
    }
  }

  /// Returns whether releases are still pending.
  bool run_releases() {
    try {
      take_dropped();
      flush_excess_idle_releases();
    } catch (const std::exception& error) {
      log(LogLevel::warning, "cannot release memory or code: {}", error.what());
    }
    return release_finished();
  }

  std::vector<std::shared_ptr<void>> take_dropped() {
    const std::scoped_lock lock{mutex_};
    was_woken_ = false;
    return std::exchange(dropped_, {});
  }

  /// Ends the thread at exit. It gives a driver call in progress about a second to return.
  void stop() {
    is_ending_ = true;
    for (int waited = 0; busy_process_ == process_id() && waited < 1000; ++waited) {
      std::this_thread::sleep_for(1ms);
    }
  }

  Mutex mutex_;
  std::vector<std::shared_ptr<void>> dropped_;
  bool was_woken_ = false;
  bool is_running_ = false;
  std::atomic<bool> is_ending_{false};
  /// The process id while releases run. A forked child has no such thread, and must not wait.
  std::atomic<int> busy_process_{0};
};

}  // namespace

void wake_release_thread() { immortal<ReleaseThread>().wake(nullptr); }

void drop_on_release_thread(std::shared_ptr<void> owner) {
  immortal<ReleaseThread>().wake(std::move(owner));
}

}  // namespace kiln::detail
