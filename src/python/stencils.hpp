#pragma once

#include "python/stream_work.hpp"

// What the bindings of stencils, time loops and domains share.
namespace kiln::bindings {

/// An array's Python object, and its view when it was bound.
struct BoundArray {
  std::shared_ptr<void> object;
  AnyArrayView view;
};

using NamedFields = std::vector<std::pair<std::string, BoundArray>>;

/// The state of a kiln.BoundStencil.
struct BoundStencilState {
  KeptArrays arrays;
  NamedFields fields;
  std::vector<BoundArray> spares;
  BoundStencil stencil;
  bool reduces = false;
  std::optional<Stream> last_stream{};  ///< Kept only if it reduces.

  /// Runs `enqueue` without the GIL, on a stream that waits for `used`.
  template <class Enqueue>
  void submit(const StreamObject& stream, const KeptArrays& used, const Enqueue& enqueue) {
    StreamWork work{stream, used.objects()};
    work.use_all(used);
    submit(work, enqueue);
  }

  template <class Enqueue>
  void submit(StreamWork& work, const Enqueue& enqueue) {
    work.submit_compiling(enqueue);
    if (reduces) {
      last_stream = work.stream().to_owned();
    }
  }
};

using PyBound = Closable<std::shared_ptr<BoundStencilState>>;
using TilingObject = KILN_ANNOTATED("kiln._values.Tiling");
using PlanObject = KILN_ANNOTATED("kiln._values.LoopPlan");
using SparesObject = KILN_ANNOTATED("collections.abc.Sequence[typing.Any]");
using FeedObject = KILN_ANNOTATED("collections.abc.Mapping[str, str]");
using UntilObject = KILN_ANNOTATED("collections.abc.Mapping[str, float]");

Feed to_feed(nb::handle names);
std::optional<Until> to_until(nb::handle bounds, std::optional<std::int64_t> every);
Tiling to_tiling(nb::handle tiling);
TilingObject to_python(const Tiling& tiling);
LoopPlan to_loop_plan(nb::handle plan);
std::optional<LoopPlan> to_optional_plan(nb::handle plan);
PlanObject to_python(const LoopPlan& plan);

/// Reads a list of arrays, and adds each to `kept` as one that is written.
std::vector<BoundArray> keep_spares(nb::handle spares, KeptArrays& kept);
std::vector<AnyArrayView> views_of(const std::vector<BoundArray>& fields);
/// Marks the arrays of the state as written, which a loop does even if its step only reads them.
void mark_state_written(const NamedFields& fields, const Feed& feed, KeptArrays& kept);

/// Binds `TimeLoop`, and adds `iterate` and `tune` to `bound`.
void bind_loops(nb::module_& module, nb::class_<PyBound>& bound);

}  // namespace kiln::bindings
