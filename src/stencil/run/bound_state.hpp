#pragma once

#include "stencil/run/step.hpp"

namespace kiln::detail {

class Loop;

/// The implementation of a `BoundStencil`: its arguments, plans and memory.
struct BoundState {
  /// Throws `ArgumentError`.
  BoundState(StencilState& of, std::vector<StencilArgument> given_arguments,
             BindOptions given_options);

  Pins pins() const { return {options.tiling, options.plan, options.placements}; }
  std::size_t allocated_bytes() const { return step.allocated_bytes() + spares.allocated_bytes(); }

  void run(StreamRef stream);

  /// Readies an idle state for a new user, whose arguments differ only in the values of scalars.
  void rebind(const std::vector<StencilArgument>& others, std::int64_t first);
  /// Must come before any use of the state's memory. After `rebind`, it frees what the earlier user
  /// allocated, unless the new work is on the same stream.
  void claim_memory(std::optional<StreamRef> stream = {});

  StencilState* const stencil;  ///< Each handle keeps it alive.
  const std::vector<StencilArgument> arguments;
  const BindOptions options;
  LongMutex mutex;      ///< Guards this state and its loops.
  const Binding bound;  ///< As first bound; `step` has the current scalars.
  const std::shared_ptr<StepPlans> plans = stencil->plan(bound, pins());
  Spares spares{stencil->options.name, bound, plans->layouts.width, options.spares,
                options.allocate};
  PointIndices indices{*stencil, *plans, bound};
  Step step{*stencil, bound, plans, spares, indices};
  std::int64_t first_step = options.first_step;
  std::shared_ptr<Loop> last_loop;  ///< Kept from the last `BoundStencil::iterate`.

 private:
  bool is_inherited_ = false;
};

}  // namespace kiln::detail
