#include "kiln/graph.hpp"

#include "runtime/capture.hpp"
#include "support/access.hpp"
#include "support/fork.hpp"
#include "toolkit/context.hpp"

namespace kiln {

using namespace detail;

namespace detail {

/// The driver lets replays in flight finish, and what is held outlasts them when it is released.
struct Recording {
  explicit Recording(std::unique_ptr<Capture> capture) {
    if (!capture) {
      fail("this capture has been finished already");
    }
    context = capture->context();
    holdings = capture->holdings();
    graph = capture->end();
  }

  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  ~Recording() {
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

  /// The driver refuses if the two differ in more than their nodes' parameters.
  bool take_executable(Recording& former) {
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
  std::shared_ptr<GraphHoldings> holdings;
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
};

struct GraphState {
  LongMutex mutex;  ///< The driver's graphs are not safe for several threads.
  std::unique_ptr<Recording> recording;
};

}  // namespace detail

void Graph::launch(StreamRef stream) const {
  const ContextScope scope{stream.context()};
  const std::scoped_lock lock{state_->mutex};
  state_->recording->context.require_alive("graph");
  check(driver().cuGraphLaunch(state_->recording->executable, stream.handle()), "launch a graph");
}

CUgraph Graph::handle() const noexcept {
  const std::scoped_lock lock{state_->mutex};
  return state_->recording->graph;
}

CUgraphExec Graph::executable() const noexcept {
  const std::scoped_lock lock{state_->mutex};
  return state_->recording->executable;
}

GraphCapture::GraphCapture(StreamRef stream) : capture_{std::make_unique<Capture>(stream)} {}

GraphCapture::~GraphCapture() = default;

Graph GraphCapture::finish() {
  auto state = std::make_shared<GraphState>();
  state->recording = std::make_unique<Recording>(std::move(capture_));
  state->recording->instantiate();
  return Access::make<Graph>(std::move(state));
}

void GraphCapture::finish(const Graph& updated) {
  auto recording = std::make_unique<Recording>(std::move(capture_));
  GraphState& state = *Access::state(updated);
  const std::scoped_lock lock{state.mutex};
  if (!recording->take_executable(*state.recording)) {
    recording->instantiate();
  }
  state.recording.swap(recording);
}

}  // namespace kiln
