#pragma once

#include "stencil/run/step.hpp"

namespace kiln::detail {

class Loop;

/// All of a `BoundStencil`.
struct BoundState {
  /// Throws `ArgumentError`.
  BoundState(StencilState& of, std::vector<StencilArgument> given_arguments,
             BindOptions given_options);

  Pins pins() const { return {options.tiling, options.plan, options.placements}; }
  std::size_t allocated_bytes() const { return step.allocated_bytes() + spares.allocated_bytes(); }

  void run(StreamRef stream);

  /// Makes an idle state that of a new user, whose arguments differ only in their numbers.
  void pass_on(const std::vector<StencilArgument>& others, std::int64_t first);
  /// Must come before any use of its memory. What an earlier user allocated is kept only for work
  /// on the same stream.
  void take_over(std::optional<StreamRef> stream = {});

  StencilState* const stencil;  ///< Each handle keeps it alive.
  const std::vector<StencilArgument> arguments;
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

 private:
  bool is_inherited_ = false;
};

}  // namespace kiln::detail
