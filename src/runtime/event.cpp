#include "kiln/event.hpp"

#include "runtime/event_state.hpp"
#include "runtime/stream_releases.hpp"
#include "runtime/streams.hpp"

namespace kiln {

using namespace detail;

EventState::EventState(const Context& home, EventOptions options)
    : context{home}, timing{options.timing} {
  const ContextScope scope{context.handle};
  const unsigned flags = (timing ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING) |
                         (options.blocking ? CU_EVENT_BLOCKING_SYNC : CU_EVENT_DEFAULT);
  check(driver().cuEventCreate(&handle, flags), "create an event");
}

EventState::~EventState() {
  if (context.is_alive()) {
    check_release(driver().cuEventDestroy(handle), "destroy an event");
  }
}

Event::Event(StreamRef stream, EventOptions options)
    : state_{std::make_shared<EventState>(covering_context(stream), options)} {
  record(stream);
}

Event::Event(Device device, EventOptions options)
    : state_{std::make_shared<EventState>(primary_context(device.id()), options)} {}

void Event::record(StreamRef stream) const {
  CUevent event = live_handle(*this);
  if (covering_context(stream) != state_->context) {
    fail(
        "cannot record an event of device {} on a stream of another context, on device {}; make "
        "the event from that stream",
        device_of(state_->context.handle), stream.device().id());
  }
  const ContextScope scope{state_->context.handle};
  check(driver().cuEventRecord(event, stream.handle()), "record an event");
  state_->recorded = true;
}

bool Event::query() const {
  return finished(driver().cuEventQuery(live_handle(*this)), "query an event");
}

void Event::synchronize() const {
  await_interruptibly(*this);
  check(driver().cuEventSynchronize(live_handle(*this)), "wait for an event");
  release_finished();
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
  const ContextScope scope{state_->context.handle};
  float elapsed = 0;
  check(driver().cuEventElapsedTime(&elapsed, start.handle(), handle()), "time two events");
  return Milliseconds{elapsed};
}

}  // namespace kiln
