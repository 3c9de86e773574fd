#include "kiln/graph.hpp"

#include "runtime/capture.hpp"
#include "support/access.hpp"
#include "support/fork.hpp"
#include "toolkit/context.hpp"

namespace kiln {

using namespace detail;

namespace detail {

/// A captured graph with its executable and resources. It may be destroyed during a replay: the
/// driver lets that finish, and Kiln's code and memory are freed only once the device is idle.
struct CapturedGraph {
  explicit CapturedGraph(std::unique_ptr<Capture> capture) {
    if (!capture) {
      fail("this capture has been finished already");
    }
    context = capture->context();
    resources = capture->resources();
    graph = capture->end();
  }

  CapturedGraph(const CapturedGraph&) = delete;
  CapturedGraph& operator=(const CapturedGraph&) = delete;

  ~CapturedGraph() {
    if (context.is_alive()) {
      const RelaxedCaptureScope relaxed;
      if (executable != nullptr) {
        check_release(driver().cuGraphExecDestroy(executable), "destroy a graph");
      }
      check_release(driver().cuGraphDestroy(graph), "destroy a graph");
    }
  }

  void instantiate() {
    const ContextScope scope{context.handle};
    check(driver().cuGraphInstantiateWithFlags(&executable, graph, 0), "instantiate a graph");
  }

  /// Updates the executable of `former` to this graph, and takes it over. Returns false if the
  /// driver refuses, as it does when the two differ in more than their nodes' parameters.
  bool take_executable(CapturedGraph& former) {
    const ContextScope scope{context.handle};
    CUgraphExecUpdateResultInfo info{};
    if (former.context != context ||
        driver().cuGraphExecUpdate(former.executable, graph, &info) != CUDA_SUCCESS) {
      return false;
    }
    std::swap(executable, former.executable);
    return true;
  }

  Context context;
  std::shared_ptr<GraphResources> resources;
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
};

struct GraphState {
  LongMutex mutex;  ///< The driver's graphs are not safe for several threads.
  std::unique_ptr<CapturedGraph> captured;
};

}  // namespace detail

void Graph::launch(StreamRef stream) const {
  const ContextScope scope{stream.context()};
  const std::scoped_lock lock{state_->mutex};
  state_->captured->context.require_alive("graph");
  check(driver().cuGraphLaunch(state_->captured->executable, stream.handle()), "launch a graph");
}

CUgraph Graph::handle() const noexcept {
  const std::scoped_lock lock{state_->mutex};
  return state_->captured->graph;
}

CUgraphExec Graph::executable() const noexcept {
  const std::scoped_lock lock{state_->mutex};
  return state_->captured->executable;
}

GraphCapture::GraphCapture(StreamRef stream) : capture_{std::make_unique<Capture>(stream)} {}

GraphCapture::~GraphCapture() = default;

Graph GraphCapture::finish() {
  auto state = std::make_shared<GraphState>();
  state->captured = std::make_unique<CapturedGraph>(std::move(capture_));
  state->captured->instantiate();
  return Access::make<Graph>(std::move(state));
}

void GraphCapture::finish(const Graph& updated) {
  auto captured = std::make_unique<CapturedGraph>(std::move(capture_));
  GraphState& state = *Access::state(updated);
  const std::scoped_lock lock{state.mutex};
  if (!captured->take_executable(*state.captured)) {
    captured->instantiate();
  }
  state.captured.swap(captured);
}

}  // namespace kiln
