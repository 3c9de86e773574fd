#include "kiln/copy.hpp"
#include "kiln/detail/interrupt.hpp"
#include "stencil/emit.hpp"
#include "stencil/loop/loop.hpp"
#include "stencil/sweep.hpp"
#include "support/fail.hpp"

namespace kiln {

using namespace detail;

namespace {

std::size_t slot_of(const Sweep& sweep, std::string_view name, Symbol::Role role,
                    std::string_view noun) {
  const Symbol* const found = sweep.stencil()->analysis.find(name);
  if (found == nullptr || found->role != role) {
    fail("{} has no {} named {}", sweep.stencil()->options.name, noun, name);
  }
  return found->slot;
}

}  // namespace

void BoundStencil::run(StreamRef stream) const {
  const std::scoped_lock lock{state_->mutex};
  state_->sweep.run(stream);
}

void BoundStencil::iterate(StreamRef stream, std::int64_t steps, const Feed& feed,
                           const LoopOptions& options) const {
  const std::scoped_lock lock{state_->mutex};
  std::shared_ptr<Loop>& loop = state_->last_loop;
  if (!loop || !loop->is_for(feed, options)) {
    loop = std::make_shared<Loop>(state_->sweep, state_->options, feed, options);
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
  const std::size_t slot = slot_of(state_->sweep, scalar, Symbol::Role::scalar, "scalar");
  const std::scoped_lock lock{state_->mutex};
  state_->sweep.set_scalar(slot, value);
}

double BoundStencil::fetch(StreamRef stream, std::string_view reduction) const {
  const std::size_t slot = slot_of(state_->sweep, reduction, Symbol::Role::reduction, "reduction");
  const std::scoped_lock lock{state_->mutex};
  if (!state_->sweep.is_prepared() || stream.is_capturing()) {
    fail("{} cannot be fetched before a sweep has run, or during a capture", reduction);
  }
  std::array<double, 1> value{};
  if (is_interruptible()) {
    stream.synchronize();  // The copy would wait too, but could not be broken off.
  }
  copy(stream, DeviceSpan{state_->sweep.result(slot), 1}, value);
  stream.synchronize();
  return value[0];
}

const Box& BoundStencil::box() const noexcept { return state_->sweep.binding().box; }

const Tiling& BoundStencil::tiling() const noexcept { return state_->sweep.plan().tiling; }

std::string BoundStencil::source() const {
  const StencilState& stencil = *state_->sweep.stencil();
  return emit_source(stencil.analysis, stencil.boundaries, state_->sweep.plan());
}

}  // namespace kiln
