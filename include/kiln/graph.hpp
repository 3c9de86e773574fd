#pragma once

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

  /// Replays it on any stream of the same context.
  void launch(StreamRef stream) const;

  /// The `cudaGraph_t`.
  CUgraph_st* handle() const noexcept;
  /// The `cudaGraphExec_t`.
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

 private:
  std::unique_ptr<detail::Capture> capture_;
};

template <std::invocable Record>
Graph Graph::capture(StreamRef stream, Record&& record) {
  GraphCapture capture{stream};
  std::forward<Record>(record)();
  return capture.finish();
}

}  // namespace kiln
