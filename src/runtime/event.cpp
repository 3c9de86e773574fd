#include "kiln/event.hpp"

#include <atomic>

#include "toolkit/context.hpp"

namespace kiln {

using namespace detail;

struct detail::EventState {
  EventState(CUcontext home, EventOptions options) : context{home}, timing{options.timing} {
    const ContextScope scope{context};
    const unsigned flags = (timing ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING) |
                           (options.blocking ? CU_EVENT_BLOCKING_SYNC : CU_EVENT_DEFAULT);
    check(api.cuEventCreate(&handle, flags), "create an event");
  }

  EventState(const EventState&) = delete;
  EventState& operator=(const EventState&) = delete;
  ~EventState() { check_release(api.cuEventDestroy(handle), "destroy an event"); }

  const Driver& api = driver();
  CUcontext context;
  bool timing;
  CUevent handle = nullptr;
  std::atomic<bool> recorded{false};
};

Event::Event(StreamRef stream, EventOptions options)
    : state_{std::make_shared<EventState>(stream.context(), options)} {
  record(stream);
}

Event::Event(Device device, EventOptions options)
    : state_{std::make_shared<EventState>(device.context(), options)} {}

void Event::record(StreamRef stream) const {
  if (stream.context() != state_->context) {
    fail(
        "cannot record an event of device {} on a stream of another context, on device {}; make "
        "the event from that stream",
        device_of(state_->context), stream.device().id());
  }
  const ContextScope scope{state_->context};
  check(driver().cuEventRecord(handle(), stream.handle()), "record an event");
  state_->recorded = true;
}

bool Event::query() const { return finished(driver().cuEventQuery(handle()), "query an event"); }

void Event::synchronize() const {
  check(driver().cuEventSynchronize(handle()), "wait for an event");
}

CUevent Event::handle() const noexcept { return state_->handle; }

Milliseconds Event::operator-(const Event& start) const {
  if (!state_->timing || !start.state_->timing) {
    fail("cannot time events that were not both made with the timing option");
  }
  if (!state_->recorded || !start.state_->recorded) {
    fail("cannot time an event that has not been recorded");
  }
  start.synchronize();
  synchronize();
  const ContextScope scope{state_->context};
  float elapsed = 0;
  check(driver().cuEventElapsedTime(&elapsed, start.handle(), handle()), "time two events");
  return Milliseconds{elapsed};
}

}  // namespace kiln
