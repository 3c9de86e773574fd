#pragma once

#include <atomic>

#include <algorithm>
#include <thread>

#include "kiln/detail/interrupt.hpp"
#include "kiln/event.hpp"
#include "support/access.hpp"
#include "toolkit/context.hpp"

namespace kiln::detail {

struct EventState {
  EventState(const Context& home, EventOptions options);
  EventState(const EventState&) = delete;
  EventState& operator=(const EventState&) = delete;
  ~EventState();

  Context context;
  bool timing;
  CUevent handle = nullptr;
  std::atomic<bool> recorded{false};
};

/// Throws if its device has been reset.
inline CUevent live_handle(const Event& event) {
  Access::state(event)->context.require_alive("event");
  return event.handle();
}

/// The driver's waits cannot be broken off. So where the caller wants that, this comes first, and
/// asks until the work is done.
template <class Work>
void await_interruptibly(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  while (is_interruptible() && !work.query()) {
    check_interrupt();
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > std::chrono::milliseconds{100}) {
      std::this_thread::sleep_for(
          std::min<decltype(+waited)>(waited / 2000, std::chrono::milliseconds{10}));
    }
  }
}

}  // namespace kiln::detail
