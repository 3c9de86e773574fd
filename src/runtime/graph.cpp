#include "kiln/graph.hpp"

#include <mutex>

#include "runtime/capture.hpp"
#include "support/access.hpp"
#include "toolkit/context.hpp"

namespace kiln {

using namespace detail;

// The driver lets replays in flight finish, and what is kept waits for them when it is released.
struct detail::GraphState {
  GraphState() = default;
  GraphState(const GraphState&) = delete;
  GraphState& operator=(const GraphState&) = delete;

  ~GraphState() {
    const RelaxedCaptureScope relaxed;
    if (executable != nullptr) {
      check_release(api.cuGraphExecDestroy(executable), "destroy a graph");
    }
    if (graph != nullptr) {
      check_release(api.cuGraphDestroy(graph), "destroy a graph");
    }
  }

  const Driver& api = driver();
  KeptResources kept;
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  mutable std::mutex mutex;  ///< The driver's graphs are not safe for several threads.
};

void Graph::launch(StreamRef stream) const {
  const ContextScope scope{stream.context()};
  const std::scoped_lock lock{state_->mutex};
  check(driver().cuGraphLaunch(executable(), stream.handle()), "launch a graph");
}

CUgraph Graph::handle() const noexcept { return state_->graph; }

CUgraphExec Graph::executable() const noexcept { return state_->executable; }

GraphCapture::GraphCapture(StreamRef stream) : capture_{std::make_unique<Capture>(stream)} {}

GraphCapture::~GraphCapture() = default;

Graph GraphCapture::finish() {
  const std::unique_ptr<Capture> capture = std::move(capture_);
  if (!capture) {
    fail("this capture has been finished already");
  }
  auto state = std::make_shared<GraphState>();
  state->graph = capture->end();
  state->kept = capture->kept();
  const ContextScope scope{capture->context()};
  check(driver().cuGraphInstantiateWithFlags(&state->executable, state->graph, 0),
        "instantiate a graph");
  return Access::make<Graph>(std::move(state));
}

}  // namespace kiln
