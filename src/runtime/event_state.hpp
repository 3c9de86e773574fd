#pragma once

#include <atomic>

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

}  // namespace kiln::detail
