#pragma once

#include <algorithm>
#include <atomic>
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

/// The event's handle. Throws if its device has been reset.
inline CUevent live_handle(const Event& event) {
  Access::state(event)->context.require_alive("event");
  return event.handle();
}

/// Polls a stream or event until it is done, if the caller is interruptible; otherwise returns at
/// once. Call it before the driver's own wait, which cannot be interrupted.
template <class Waitable>
void await_interruptibly(const Waitable& waitable) {
  const auto start = std::chrono::steady_clock::now();
  while (is_interruptible() && !waitable.query()) {
    check_interrupt();
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > std::chrono::milliseconds{100}) {
      std::this_thread::sleep_for(
          std::min<decltype(+waited)>(waited / 2000, std::chrono::milliseconds{10}));
    }
  }
}

}  // namespace kiln::detail
