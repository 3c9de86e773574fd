#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <concepts>
#include <memory>
#include <utility>

#include "kiln/detail/cuda_types.hpp"
#include "kiln/detail/export.hpp"
#include "kiln/detail/shared.hpp"
#include "kiln/stream_ref.hpp"

namespace kiln {

namespace detail {
struct GraphState;
class Capture;
}  // namespace detail

/// Work that was recorded once, and is replayed for the cost of about one launch. It keeps alive
/// the modules and buffers that the work uses. Copies share it.
class KILN_API Graph {
 public:
  /// Records what `record` puts on `stream`, and on streams that wait for it, and runs none of it.
  template <std::invocable Record>
  static Graph capture(StreamRef stream, Record&& record);

  /// Records anew, as `capture` does, and makes that the work of this graph and its copies. If only
  /// arguments and shapes differ, it is quicker than a new graph. A failure changes nothing.
  template <std::invocable Record>
  void update(StreamRef stream, Record&& record) const;

  /// Replays it on any stream of the same context.
  void launch(StreamRef stream) const;

  /// The `cudaGraph_t`. An `update` replaces it.
  CUgraph_st* handle() const noexcept;
  /// The `cudaGraphExec_t`. An `update` to other work replaces it.
  CUgraphExec_st* executable() const noexcept;

 private:
  friend detail::Access;
  explicit Graph(std::shared_ptr<detail::GraphState> state) : state_{std::move(state)} {}

  detail::Shared<detail::GraphState> state_;
};

/// `Graph::capture` in two steps. Dropping it unfinished discards the work, and frees the stream.
class KILN_API GraphCapture {
 public:
  explicit GraphCapture(StreamRef stream);
  GraphCapture(const GraphCapture&) = delete;
  GraphCapture& operator=(const GraphCapture&) = delete;
  ~GraphCapture();

  Graph finish();
  /// As `Graph::update`.
  void finish(const Graph& updated);

 private:
  std::unique_ptr<detail::Capture> capture_;
};

template <std::invocable Record>
Graph Graph::capture(StreamRef stream, Record&& record) {
  GraphCapture capture{stream};
  std::forward<Record>(record)();
  return capture.finish();
}

template <std::invocable Record>
void Graph::update(StreamRef stream, Record&& record) const {
  GraphCapture capture{stream};
  std::forward<Record>(record)();
  capture.finish(*this);
}

}  // namespace kiln

#endif
