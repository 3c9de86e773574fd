#include "runtime/janitor.hpp"

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>
#include <vector>

#include "runtime/pending_releases.hpp"
#include "runtime/retired.hpp"
#include "support/immortal.hpp"
#include "support/log.hpp"
#include "support/thread.hpp"

namespace kiln::detail {
namespace {

using namespace std::chrono_literals;

class Janitor {
 public:
  // This comes after the driver has started, so at exit it runs before the driver's own handlers.
  Janitor() {
    std::atexit([] { immortal<Janitor>().stop(); });
  }

  void wake(std::shared_ptr<void> owner) {
    const std::scoped_lock lock{mutex_};
    if (owner) {
      dropped_.push_back(std::move(owner));
    }
    is_wanted_ = true;
    if (!is_running_) {
      start_thread([this] { run(); });
      is_running_ = true;
    }
  }

 private:
  void run() {
    for (bool goes_on = true; goes_on;) {
      std::this_thread::sleep_for(10ms);
      busy_in_ = process_id();
      const bool has_more = !is_ending_ && tidy();
      busy_in_ = 0;
      const std::scoped_lock lock{mutex_};
      goes_on = is_running_ = !is_ending_ && (has_more || is_wanted_);
    }
  }

  /// Returns whether releases are still pending.
  bool tidy() {
    try {
      take_dropped();
      release_excess();
    } catch (const std::exception& error) {
      log(LogLevel::warning, "cannot release memory or code: {}", error.what());
    }
    return release_finished();
  }

  std::vector<std::shared_ptr<void>> take_dropped() {
    const std::scoped_lock lock{mutex_};
    is_wanted_ = false;
    return std::exchange(dropped_, {});
  }

  /// Lets a call to the driver return, unless that waits for a long kernel.
  void stop() {
    is_ending_ = true;
    for (int waited = 0; busy_in_ == process_id() && waited < 1000; ++waited) {
      std::this_thread::sleep_for(1ms);
    }
  }

  Mutex mutex_;
  std::vector<std::shared_ptr<void>> dropped_;
  bool is_wanted_ = false;
  bool is_running_ = false;
  std::atomic<bool> is_ending_{false};
  std::atomic<int> busy_in_{0};  ///< The process, as a forked child has no such thread.
};

}  // namespace

void wake_janitor() { immortal<Janitor>().wake(nullptr); }

void drop_soon(std::shared_ptr<void> owner) { immortal<Janitor>().wake(std::move(owner)); }

}  // namespace kiln::detail
