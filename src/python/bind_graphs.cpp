// Graph and its capture.

#include "python/bind.hpp"
#include "python/stream_work.hpp"

namespace kiln::bindings {
namespace {

struct RecordedGraph {
  std::shared_ptr<KeptArrays> arrays{};
  std::optional<Graph> graph{};  ///< Empty until its capture has succeeded.
};

using PyGraph = Closable<std::shared_ptr<RecordedGraph>>;

Graph graph_of(const PyGraph& self) {
  const std::optional<Graph> graph = self.get()->graph;
  if (!graph) {
    fail("this graph's capture has not ended, or has failed");
  }
  return *graph;
}

void replay(const PyGraph& self, const StreamObject& stream) {
  const Graph graph = graph_of(self);
  const std::shared_ptr<KeptArrays> arrays = self.get()->arrays;
  StreamWork work{stream, arrays->objects()};
  work.use_all(*arrays, true);
  work.submit([&](StreamRef on) { graph.launch(on); });
}

/// The `with` block of a capture.
class CaptureBlock {
 public:
  /// `updated` is null for a new graph.
  CaptureBlock(const StreamObject& stream, std::shared_ptr<RecordedGraph> updated)
      : stream_{stream.is_none() ? Stream{} : to_stream(stream).to_owned()},
        updated_{std::move(updated)} {}

  PyGraph enter() {
    if (capture_) {
      fail("this capture has begun already");
    }
    recorded_ = updated_ ? updated_ : std::make_shared<RecordedGraph>();
    arrays_ = std::make_shared<KeptArrays>();
    capture_ = without_gil([&] { return std::make_unique<GraphCapture>(stream_); });
    recording_ = record_arrays(arrays_);
    enter_stream(stream_, this);
    return PyGraph{recorded_};
  }

  void exit(bool has_failed) {
    leave_stream(this);
    recording_.reset();
    const std::shared_ptr<RecordedGraph> recorded = std::move(recorded_);
    std::unique_ptr<GraphCapture> capture = std::move(capture_);
    std::shared_ptr<KeptArrays> arrays = std::move(arrays_);
    if (!capture || has_failed) {
      without_gil([&] { capture.reset(); });
      return;
    }
    recorded->graph = without_gil([&, former = recorded->graph] {
      if (!former) {
        return capture->finish();
      }
      capture->finish(*former);
      return *former;
    });
    recorded->arrays.swap(arrays);
  }

 private:
  Stream stream_;
  std::unique_ptr<GraphCapture> capture_;
  std::shared_ptr<RecordedGraph> updated_;
  std::shared_ptr<RecordedGraph> recorded_;
  std::shared_ptr<KeptArrays> arrays_;
  std::shared_ptr<void> recording_;
};

}  // namespace

void bind_graphs(nb::module_& module) {
  nb::class_<CaptureBlock>{module, "GraphCapture",
                           "The context manager that Graph.capture and Graph.update return."}
      .def("__enter__", &CaptureBlock::enter)
      .def("__exit__",
           [](CaptureBlock& self, const nb::args& error) { self.exit(!error[0].is_none()); });

  closed_by_with(
      closable_class<std::shared_ptr<RecordedGraph>>(
          module, "Graph",
          "Work that was recorded once, and is replayed for the cost of about one launch.\n\n"
          "It keeps alive the kernels and arrays that Kiln's calls in it were given."))
      .def_static(
          "capture", [](const StreamObject& stream) { return CaptureBlock{stream, nullptr}; },
          "stream"_a = nb::none(),
          "`with Graph.capture(stream) as graph:` records the stream's work, and runs none of "
          "it.\n\n"
          "The stream, by default a new one, is the current one in the block.")
      .def(
          "update",
          [](const PyGraph& self, const StreamObject& stream) {
            graph_of(self);
            return CaptureBlock{stream, self.get()};
          },
          "stream"_a = nb::none(),
          "`with graph.update(stream):` records anew, and makes that this graph's work.\n\n"
          "If only arguments and shapes differ, it is quicker than a new graph. A failure changes "
          "nothing.")
      .def("launch", &replay, "stream"_a = nb::none(),
           "Replays the graph, after any pending work on its arrays.")
      .def_prop_ro(
          "handle", [](const PyGraph& self) { return as_integer(graph_of(self).handle()); },
          "The cudaGraph_t.")
      .def_prop_ro(
          "executable", [](const PyGraph& self) { return as_integer(graph_of(self).executable()); },
          "The cudaGraphExec_t.")
      .def("_kiln_share", [](const PyGraph& self) { return capsule_of(graph_of(self)); });
}

}  // namespace kiln::bindings
