#pragma once

#include "python/work.hpp"

namespace kiln::bindings {

/// What is behind a kiln.BoundStencil.
struct Bound {
  struct Field {
    std::shared_ptr<void> object;
    AnyArrayView view;
  };

  KeptArrays arrays;
  std::vector<std::pair<std::string, Field>> fields;
  std::vector<Field> spares;
  BoundStencil stencil;
  bool reduces = false;
  std::optional<Stream> last_stream{};  ///< Kept only if it reduces.

  /// Runs `enqueue` without the GIL, on a stream that waits for `used`.
  template <class Enqueue>
  void submit(const StreamObject& stream, const KeptArrays& used, const Enqueue& enqueue) {
    Work work{stream, used.objects()};
    work.use_all(used);
    submit(work, enqueue);
  }

  template <class Enqueue>
  void submit(Work& work, const Enqueue& enqueue) {
    work.submit([&](StreamRef on) {
      const Compiling may_compile;
      enqueue(on);
    });
    if (reduces) {
      last_stream = work.stream().keep();
    }
  }
};

using PyBound = Closable<std::shared_ptr<Bound>>;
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
PlanObject to_python(const LoopPlan& plan);

/// Reads a list of arrays, and adds each to `kept` as one that is written.
std::vector<Bound::Field> keep_spares(nb::handle spares, KeptArrays& kept);
std::vector<AnyArrayView> views_of(const std::vector<Bound::Field>& fields);

/// Binds `TimeLoop`, and adds `iterate` and `tune` to `bound`.
void bind_loops(nb::module_& module, nb::class_<PyBound>& bound);

}  // namespace kiln::bindings
