#include "kiln/stream_ref.hpp"

#include "kiln/event.hpp"
#include "runtime/event_state.hpp"
#include "runtime/stream_releases.hpp"
#include "runtime/streams.hpp"

namespace kiln {

using namespace detail;

StreamRef StreamRef::legacy(Device device) noexcept { return {CU_STREAM_LEGACY, device.id()}; }

StreamRef StreamRef::per_thread(Device device) noexcept {
  return {CU_STREAM_PER_THREAD, device.id()};
}

Device StreamRef::device() const {
  if (device_ >= 0) {
    return Device{device_};
  }
  return is_default() ? Device::current() : Device{detail::device_of(context())};
}

CUcontext StreamRef::context() const {
  if (const Context* const primary = StreamAccess::primary_of(*this)) {
    return primary->handle;
  }
  if (is_default()) {
    return current_context();
  }
  CUcontext context = nullptr;
  check(driver().cuStreamGetCtx(handle_, &context), "get a stream's context");
  return context;
}

int StreamRef::priority() const {
  const ContextScope scope{context()};
  int priority = 0;
  check(driver().cuStreamGetPriority(handle_, &priority), "get a stream's priority");
  return priority;
}

bool StreamRef::is_blocking() const {
  const ContextScope scope{context()};
  unsigned flags = 0;
  check(driver().cuStreamGetFlags(handle_, &flags), "get a stream's flags");
  return (flags & CU_STREAM_NON_BLOCKING) == 0;
}

bool StreamRef::is_capturing() const {
  if (handle_ == CU_STREAM_LEGACY) {
    return false;
  }
  const StreamQueryScope scope{*this};
  CUstreamCaptureStatus status{};
  check(driver().cuStreamIsCapturing(handle_, &status), "ask a stream of its capture");
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool StreamRef::query() const {
  const ContextScope scope{context()};
  return finished(driver().cuStreamQuery(handle_), "query a stream");
}

void StreamRef::synchronize() const {
  await_interruptibly(*this);
  const ContextScope scope{context()};
  check(driver().cuStreamSynchronize(handle_), "wait for a stream");
  release_finished();
}

void StreamRef::wait(const Event& event) const {
  const ContextScope scope{context()};
  check(driver().cuStreamWaitEvent(handle_, live_handle(event), 0), "make a stream wait");
}

void StreamRef::wait(StreamRef other) const {
  if (other != *this) {
    wait(Event{other});
  }
}

Context detail::covering_context(StreamRef stream) {
  if (const Context* const primary = StreamAccess::primary_of(stream)) {
    return *primary;
  }
  void* green = nullptr;
  if (!is_default(stream) && driver().cuStreamGetGreenCtx != nullptr) {
    check(driver().cuStreamGetGreenCtx(stream.handle(), &green), "get a stream's context");
  }
  return green != nullptr ? primary_context(stream.device().id()) : Context::of(stream.context());
}

bool detail::would_disturb_capture(StreamRef stream) {
  const StreamQueryScope scope{stream};
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return driver().cuStreamIsCapturing(stream.handle(), &status) ==
             CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

}  // namespace kiln
