#pragma once

#include "stencil/run/step.hpp"

namespace kiln::detail {

class Loop;

/// All of a `BoundStencil`.
struct BoundState {
  /// Throws `ArgumentError`.
  BoundState(std::shared_ptr<StencilState> of, Binding binding, BindOptions given)
      : stencil{std::move(of)}, options{std::move(given)}, bound{std::move(binding)} {
    spares.accept_rest(plans->scratch_models());
  }

  Pins pins() const { return {options.tiling, options.plan, options.placements}; }

  const std::shared_ptr<StencilState> stencil;
  const BindOptions options;
  LongMutex mutex;      ///< For its loops too.
  const Binding bound;  ///< As it was given; `step` has the scalars of the moment.
  const std::shared_ptr<StepPlans> plans = stencil->plan(bound, pins());
  Spares spares{stencil->options.name, bound, plans->layouts.width, options.spares,
                options.allocate};
  PointIndices indices{*stencil, *plans, bound};
  Step step{*stencil, bound, plans, spares, indices};
  std::int64_t first_step = options.first_step;
  std::shared_ptr<Loop> last_loop;  ///< Of `BoundStencil::iterate`.
};

}  // namespace kiln::detail
