// Streams, events and graphs.

#include <algorithm>
#include <deque>
#include <thread>
#include <utility>

#include "fake_driver/state.hpp"

struct CUevent_st {
  CUstream stream = nullptr;
  double time = 0;
};
struct CUgraph_st {};
struct CUgraphExec_st {
  bool is_launching = false;
};

namespace fake {
namespace {

CUresult on_stream(CUstream stream) {
  return context_of(stream) != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

void define_events() {
  in_context("cuEventCreate", [](CUevent* event, unsigned) { return create(event, {}); });
  anywhere("cuEventDestroy", [](CUevent event) { return destroy(event); });
  anywhere("cuEventRecord", [](CUevent event, CUstream stream) {
    *event = {stream, record().clock};
    return on_stream(stream);
  });
  anywhere("cuEventElapsedTime", [](float* time, CUevent start, CUevent end) {
    return give(time, static_cast<float>(end->time - start->time));
  });
  anywhere("cuEventQuery", [](CUevent) { return CUDA_SUCCESS; });
  anywhere("cuEventSynchronize", [](CUevent) { return CUDA_SUCCESS; });
}

void define_graphs() {
  anywhere("cuThreadExchangeStreamCaptureMode", [](CUstreamCaptureMode*) { return CUDA_SUCCESS; });
  anywhere("cuStreamBeginCapture", [](CUstream stream, CUstreamCaptureMode) {
    set_capturing(stream, true);
    return CUDA_SUCCESS;
  });
  anywhere("cuStreamEndCapture", [](CUstream stream, CUgraph* graph) {
    set_capturing(stream, false);
    return create(graph, {});
  });
  anywhere(
      "cuStreamGetCaptureInfo", [](CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id) {
        const cuuint64_t capture = is_default(stream) ? 0 : stream->capture;
        *status = capture != 0 ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
        return id != nullptr ? give(id, capture) : CUDA_SUCCESS;
      });
  in_context(
      "cuGraphInstantiateWithFlags",
      [](CUgraphExec* executable, CUgraph, unsigned long long) { return create(executable, {}); });
  anywhere("cuGraphLaunch", [](CUgraphExec executable, CUstream stream) {
    // The driver forbids two launches of one graph at once. This gives a second time to arrive.
    if (std::exchange(executable->is_launching, true)) {
      return CUDA_ERROR_ILLEGAL_STATE;
    }
    mutex().unlock();
    std::this_thread::sleep_for(std::chrono::microseconds{100});
    mutex().lock();
    executable->is_launching = false;
    return on_stream(stream);
  });
  anywhere("cuGraphDestroy", [](CUgraph graph) { return destroy(graph); });
  anywhere("cuGraphExecDestroy", [](CUgraphExec executable) { return destroy(executable); });
}

}  // namespace

CUstream create_stream(CUcontext context) {
  static auto* const streams = new std::deque<CUstream_st>;
  return &streams->emplace_back(CUstream_st{context});
}

void set_capturing(CUstream stream, bool capturing) {
  static cuuint64_t captures = 0;
  stream->capture = capturing ? ++captures : 0;
}

void define_streams() {
  in_context("cuStreamCreateWithPriority", [](CUstream* stream, unsigned flags, int priority) {
    return create(stream, {current_context(), flags, std::clamp(priority, -5, 0)});
  });
  anywhere("cuStreamDestroy", [](CUstream stream) { return destroy(stream); });
  anywhere("cuStreamGetCtx",
           [](CUstream stream, CUcontext* context) { return give(context, context_of(stream)); });
  in_context("cuStreamGetFlags", [](CUstream stream, unsigned* flags) {
    return give(flags, is_default(stream) ? 0 : stream->flags);
  });
  in_context("cuStreamGetPriority", [](CUstream stream, int* priority) {
    return give(priority, is_default(stream) ? 0 : stream->priority);
  });
  anywhere("cuStreamQuery", [](CUstream stream) { return on_stream(stream); });
  anywhere("cuStreamSynchronize", [](CUstream stream) { return on_stream(stream); });
  anywhere("cuStreamWaitEvent", [](CUstream stream, CUevent event, unsigned) {
    record().waits.emplace_back(stream, event->stream);
    return on_stream(stream);
  });
  define_events();
  define_graphs();
}

}  // namespace fake
