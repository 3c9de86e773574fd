#include "stencil/run/bound_state.hpp"

#include "stencil/front/bind_series.hpp"

namespace kiln::detail {

BoundState::BoundState(StencilState& of, std::vector<StencilArgument> given_arguments,
                       BindOptions given_options)
    : stencil{&of},
      arguments{std::move(given_arguments)},
      options{std::move(given_options)},
      bound{bind_arguments(of.lowered, of.margins, of.options.arithmetic.value_or(Type{}).size == 8,
                           arguments, options.box)} {
  spares.accept_rest(plans->scratch_prototypes());
}

void BoundState::run(StreamRef stream) {
  require_rows(stencil->program, bound, first_step, 1);
  claim_memory(stream);
  indices.sort_scattered(stream);
  step.run(stream, {first_step});
  indices.note_use(stream);
  spares.note_use(stream);
}

void BoundState::rebind(const std::vector<StencilArgument>& others, std::int64_t first) {
  for (const StencilArgument& argument : others) {
    if (const double* const number = std::get_if<double>(&argument.value)) {
      step.set_scalar(ir::slot_of(stencil->program.scalars, argument.name).value_or(0), *number);
    }
  }
  first_step = first;
  is_inherited_ = true;
}

void BoundState::claim_memory(std::optional<StreamRef> stream) {
  if (std::exchange(is_inherited_, false) &&
      !(stream && step.can_reuse_on(*stream) && spares.can_reuse_on(*stream))) {
    step.forget_device();
    spares.release();
  }
}

}  // namespace kiln::detail
