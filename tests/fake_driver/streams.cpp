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
struct CUuserObject_st {
  void* data;
  CUhostFn destroy;
};
struct CUgraph_st {
  std::vector<CUuserObject_st> objects;
  std::vector<std::function<void()>> work;
};
struct CUgraphExec_st {
  std::vector<std::function<void()>> work;
  bool is_launching = false;
};

namespace fake {
namespace {

// Never destroyed, as Kiln may still call at exit.
auto& graphs_of_others = *new std::vector<CUgraph>;
auto& busy_streams = *new std::set<CUstream>;

CUstreamCaptureStatus capture_status(CUstream stream) {
  return !is_default(stream) && stream->capture != 0 ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                     : CU_STREAM_CAPTURE_STATUS_NONE;
}

// Every launch asks, so it is not recorded.
CUresult is_capturing(CUstream stream, CUstreamCaptureStatus* status) {
  return give(status, capture_status(stream));
}

void begin_capture(CUstream stream) {
  static cuuint64_t captures = 0;
  stream->capture = ++captures;
  stream->graph = new CUgraph_st;
}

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
  anywhere("cuEventQuery", [](CUevent event) {
    return busy_streams.contains(event->stream) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
  });
  anywhere("cuEventSynchronize", [](CUevent) { return CUDA_SUCCESS; });
}

void define_graphs() {
  anywhere("cuThreadExchangeStreamCaptureMode", [](CUstreamCaptureMode*) { return CUDA_SUCCESS; });
  anywhere("cuStreamBeginCapture", [](CUstream stream, CUstreamCaptureMode) {
    begin_capture(stream);
    return CUDA_SUCCESS;
  });
  anywhere("cuStreamEndCapture", [](CUstream stream, CUgraph* graph) {
    stream->capture = 0;
    track(1);
    return give(graph, stream->graph);
  });
  add_function("cuStreamIsCapturing", reinterpret_cast<void*>(&is_capturing));
  anywhere("cuStreamGetCaptureInfo",
           [](CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
              const CUgraphNode**, std::size_t*) {
             *status = capture_status(stream);
             if (*status == CU_STREAM_CAPTURE_STATUS_ACTIVE) {
               *id = stream->capture;
               *graph = stream->graph;
             }
             return CUDA_SUCCESS;
           });
  in_context("cuGraphInstantiateWithFlags",
             [](CUgraphExec* executable, CUgraph graph, unsigned long long) {
               return create(executable, {graph->work});
             });
  anywhere("cuGraphLaunch", [](CUgraphExec executable, CUstream stream) {
    // The driver forbids two launches of one graph at once. This gives a second time to arrive.
    if (std::exchange(executable->is_launching, true)) {
      return CUDA_ERROR_ILLEGAL_STATE;
    }
    mutex().unlock();
    std::this_thread::sleep_for(std::chrono::microseconds{100});
    mutex().lock();
    executable->is_launching = false;
    std::ranges::for_each(executable->work, [](const auto& work) { work(); });
    return on_stream(stream);
  });
  anywhere("cuGraphExecUpdate",
           [](CUgraphExec, CUgraph, CUgraphExecUpdateResultInfo*) { return CUDA_SUCCESS; });
  anywhere("cuUserObjectCreate",
           [](CUuserObject* object, void* data, CUhostFn destroy, unsigned, unsigned) {
             return give(object, new CUuserObject_st{data, destroy});
           });
  anywhere("cuGraphRetainUserObject", [](CUgraph graph, CUuserObject object, unsigned, unsigned) {
    graph->objects.push_back(*std::unique_ptr<CUuserObject_st>{object});
    return CUDA_SUCCESS;
  });
  anywhere("cuGraphDestroy", [](CUgraph graph) { return destroy(graph); });
  anywhere("cuGraphExecDestroy", [](CUgraphExec executable) { return destroy(executable); });
}

}  // namespace

CUstream create_stream(CUcontext context) {
  static auto* const streams = new std::deque<CUstream_st>;
  return &streams->emplace_back(CUstream_st{context});
}

CUstream create_green_stream(int device) {
  CUcontext context = create_context(device);
  context->is_green = true;
  return create_stream(context);
}

void set_capturing(CUstream stream, bool capturing) {
  const std::scoped_lock lock{mutex()};
  stream->capture = 0;
  if (capturing) {
    begin_capture(stream);
    graphs_of_others.push_back(stream->graph);
  }
}

void enqueue(CUstream stream, const std::function<void()>& work) {
  capture_status(stream) == CU_STREAM_CAPTURE_STATUS_ACTIVE ? stream->graph->work.push_back(work)
                                                            : work();
}

void destroy_graphs() {
  for (CUgraph graph : std::exchange(graphs_of_others, {})) {
    for (const CUuserObject_st& object : graph->objects) {
      object.destroy(object.data);
    }
    delete graph;
  }
}

void set_busy(CUstream stream, bool busy) {
  const std::scoped_lock lock{mutex()};
  if (busy) {
    busy_streams.insert(stream);
  } else {
    busy_streams.erase(stream);
  }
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
  anywhere("cuStreamGetGreenCtx", [](CUstream stream, void** green) {
    return give(green, stream->context->is_green ? stream->context : nullptr);
  });
  anywhere("cuStreamGetId", [](CUstream stream, unsigned long long* id) {
    return give(id, is_default(stream) ? current_context()->id : stream->id);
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
