#pragma once

#include <list>

#include "runtime/workspace.hpp"
#include "stencil/codegen/point_arguments.hpp"
#include "stencil/run/stencil_state.hpp"

namespace kiln::detail {

/// The points of a bound stencil, sorted by their cells on the device (kernels/points/table.cuh).
/// The caller may move points between any two calls, so each call sorts them anew.
class PointIndices {
 public:
  /// A scatter leaves out all of a point that is outside the box, and a gather only its corners
  /// there, so each has an index of its own.
  using Use = TablePlan::Table;

  /// It refers to all three arguments.
  PointIndices(StencilState& stencil, const StepPlans& plans, const Binding& binding);

  /// Both allocate an index on first use and return its addresses, which stay the same; neither
  /// fills it. `marked` also has the bitmap and the gaps that a pass needs.
  PointIndex sorted(StreamRef stream, const Use& use);
  PointIndex marked(StreamRef stream, const Use& use);

  /// Sorts the points of every scatter.
  void sort_scattered(StreamRef stream);
  /// Fills in the bitmap and the gaps of an index, for passes. `sort_scattered` must have come
  /// first.
  void mark(StreamRef stream, const Use& use);

  /// Records that the work just put on `stream` uses the indices.
  void note_use(StreamRef stream);

 private:
  struct Index {
    Kernel kernel;
    PointIndex on_device;
    void* other_entries;  ///< Each merge goes from one array to the other.
  };

  Index& index_of(StreamRef stream, const Use& use);
  /// Allocates `bytes` for each grid of the batch.
  void* allocate(StreamRef stream, std::int64_t bytes);
  void sort(StreamRef stream, const Use& use);
  void launch(StreamRef stream, const Use& use, const Ordering& job, std::int64_t threads);

  StencilState& stencil_;
  const ir::Program& program_;
  const Axes& axes_;
  const Binding& binding_;
  std::set<std::size_t> scattered_;
  std::map<std::tuple<std::size_t, bool, int>, Index> indices_;  ///< By use and device.
  std::list<Workspace> workspaces_;
};

}  // namespace kiln::detail
