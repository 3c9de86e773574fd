#include "kiln/copy.hpp"
#include "kiln/detail/interrupt.hpp"
#include "stencil/codegen/emit.hpp"
#include "stencil/run/loop.hpp"
#include "support/fail.hpp"

namespace kiln {

using namespace detail;

namespace {

template <class Symbol>
std::size_t slot_named(const ir::Program& program, const std::vector<Symbol>& symbols,
                       std::string_view name, std::string_view noun) {
  const std::optional<std::size_t> slot = ir::slot_of(symbols, name);
  if (!slot) {
    fail("{} has no {} named {}", program.file, noun, name);
  }
  return *slot;
}

}  // namespace

void BoundStencil::run(StreamRef stream) const {
  const std::scoped_lock lock{state_->mutex};
  state_->step.run(stream);
  state_->spares.note_use(stream);
}

void BoundStencil::iterate(StreamRef stream, std::int64_t steps, const Feed& feed,
                           const LoopOptions& options) const {
  const std::scoped_lock lock{state_->mutex};
  std::shared_ptr<Loop>& loop = state_->last_loop;
  if (!loop || !loop->is_for(feed, options)) {
    loop = std::make_shared<Loop>(*state_.owner(), feed, options);
  }
  try {
    loop->advance(stream, steps);
    loop->settle(stream);
  } catch (...) {
    loop.reset();
    throw;
  }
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
  if (state_->step.result(slot) == nullptr || stream.is_capturing()) {
    fail("{} cannot be fetched before a sweep has run, or during a capture", reduction);
  }
  std::array<double, 1> value{};
  if (is_interruptible()) {
    stream.synchronize();  // The copy would wait too, but could not be broken off.
  }
  copy(stream, DeviceSpan{state_->step.result(slot), 1}, value);
  stream.synchronize();
  return value[0];
}

const Box& BoundStencil::box() const noexcept { return state_->bound.box; }

const Tiling& BoundStencil::tiling() const noexcept {
  const std::vector<Schedule>& schedules = state_->plans->schedules;
  const auto sweeps = std::ranges::find(schedules, LoopPlan{}, &Schedule::plan);
  return sweeps != schedules.end() ? sweeps->groups.back().tiling : schedules.front().plan.tiling;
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
  return assemble_source(state_->plans->program, emit_groups(state_->step.schedule()));
}

}  // namespace kiln
