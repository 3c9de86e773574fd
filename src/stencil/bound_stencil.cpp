#include "stencil/codegen/emit.hpp"
#include "stencil/run/step_tuning.hpp"
#include "stencil/run/until.hpp"
#include "support/fail.hpp"

namespace kiln {

using namespace detail;

namespace {

/// Calls `work` with a loop that is set to its first step. The loop of the last call is reused if
/// it has the same feed and options.
auto with_loop(BoundState& state, const Feed& feed, const LoopOptions& options, const auto& work) {
  const std::scoped_lock lock{state.mutex};
  std::shared_ptr<Loop>& loop = state.last_loop;
  if (!loop || !loop->is_for(feed, options)) {
    loop = std::make_shared<Loop>(state, feed, options);
  }
  try {
    loop->set_step(options.first_step.value_or(state.first_step));
    return work(*loop);
  } catch (...) {
    loop.reset();
    throw;
  }
}

}  // namespace

void BoundStencil::run(StreamRef stream) const {
  const std::scoped_lock lock{state_->mutex};
  state_->run(stream);
}

void BoundStencil::iterate(StreamRef stream, std::int64_t steps, const Feed& feed,
                           const LoopOptions& options) const {
  with_loop(*state_.owner(), feed, options, [&](Loop& loop) {
    loop.advance(stream, steps);
    loop.settle(stream);
  });
}

std::int64_t BoundStencil::iterate_until(StreamRef stream, std::int64_t steps, const Until& until,
                                         const Feed& feed, const LoopOptions& options) const {
  return with_loop(*state_.owner(), feed, options,
                   [&](Loop& loop) { return iterate_until_below(loop, stream, steps, until); });
}

void BoundStencil::set_first_step(std::int64_t step) const {
  const std::scoped_lock lock{state_->mutex};
  state_->first_step = step;
}

void BoundStencil::set(std::string_view scalar, double value) const {
  const ir::Program& program = state_->stencil->program;
  const std::size_t slot = slot_named(program, program.scalars, scalar, "scalar");
  if (state_->bound.device_scalars.contains(slot)) {
    fail("{}: {} is bound to an array, so write to that", program.file, scalar);
  }
  const std::scoped_lock lock{state_->mutex};
  state_->step.set_scalar(slot, value);
}

double BoundStencil::fetch(StreamRef stream, std::string_view reduction) const {
  const ir::Program& program = state_->stencil->program;
  const std::size_t slot = slot_named(program, program.reductions, reduction, "reduction");
  const std::scoped_lock lock{state_->mutex};
  state_->claim_memory();
  return state_->step.fetch(stream, slot);
}

const Box& BoundStencil::box() const noexcept { return state_->bound.box; }

const Tiling& BoundStencil::tiling() const noexcept { return state_->step.tiling(); }

std::vector<Trial> BoundStencil::tune(StreamRef stream, const TuneOptions& options) const {
  const std::scoped_lock lock{state_->mutex};
  state_->claim_memory();
  return tune_step(*state_, stream, options);
}

LoopPlan BoundStencil::plan() const {
  const std::scoped_lock lock{state_->mutex};
  return state_->step.schedule().plan;
}

std::string BoundStencil::schedule() const {
  const std::scoped_lock lock{state_->mutex};
  return to_string(state_->step.schedule(), state_->stencil->lowered.intermediates);
}

std::string BoundStencil::source() const {
  const std::scoped_lock lock{state_->mutex};
  return whole_source(state_->plans->program, state_->bound.batch.size(),
                      emit_groups(state_->step.schedule()));
}

}  // namespace kiln
