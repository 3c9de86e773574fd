#include "kiln/time_loop.hpp"

#include "stencil/run/until.hpp"
#include "support/access.hpp"

namespace kiln {

using namespace detail;

class detail::LoopState {
 public:
  LoopState(std::shared_ptr<BoundState> bound, const Feed& feed, const LoopOptions& options)
      : bound_{std::move(bound)} {
    const std::scoped_lock lock{bound_->mutex};
    loop_ = std::make_unique<Loop>(*bound_, feed, options);
  }

  auto with_loop(const auto& work) const {
    const std::scoped_lock lock{bound_->mutex};
    return work(*loop_);
  }

 private:
  std::shared_ptr<BoundState> bound_;
  std::unique_ptr<Loop> loop_;
};

TimeLoop::TimeLoop(const BoundStencil& step, const Feed& feed, const LoopOptions& options)
    : state_{std::make_shared<LoopState>(Access::state(step).owner(), feed, options)} {}

void TimeLoop::iterate(StreamRef stream, std::int64_t steps) const {
  state_->with_loop([&](Loop& loop) {
    loop.refuse_capture_of_steps(stream);
    loop.advance(stream, steps);
    loop.settle(stream);
  });
}

void TimeLoop::advance(StreamRef stream, std::int64_t steps) const {
  state_->with_loop([&](Loop& loop) {
    loop.refuse_capture_of_steps(stream);
    loop.advance(stream, steps);
  });
}

std::int64_t TimeLoop::iterate_until(StreamRef stream, std::int64_t steps,
                                     const Until& until) const {
  return state_->with_loop(
      [&](Loop& loop) { return iterate_until_below(loop, stream, steps, until); });
}

std::int64_t TimeLoop::next_step() const {
  return state_->with_loop([](const Loop& loop) { return loop.step(); });
}

AnyArrayView TimeLoop::array(std::string_view field) const {
  return state_->with_loop([&](Loop& loop) { return loop.array(field); });
}

void TimeLoop::settle(StreamRef stream) const {
  state_->with_loop([&](Loop& loop) { loop.settle(stream); });
}

LoopPlan TimeLoop::plan(Device device) const {
  return state_->with_loop([&](Loop& loop) { return loop.plan(device); });
}

std::string TimeLoop::schedule(Device device) const {
  return state_->with_loop([&](Loop& loop) { return loop.schedule(device); });
}

std::string TimeLoop::source(Device device) const {
  return state_->with_loop([&](Loop& loop) { return loop.source(device); });
}

std::vector<Trial> TimeLoop::tune(StreamRef stream, const TuneOptions& options) const {
  return state_->with_loop([&](Loop& loop) { return loop.tune(stream, options); });
}

}  // namespace kiln
