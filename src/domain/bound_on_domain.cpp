// The methods of `mpi::BoundStencil`.

#include <fmt/format.h>

#include "domain/domain_loop.hpp"
#include "stencil/front/bind_series.hpp"
#include "stencil/run/until.hpp"

namespace kiln::mpi {

using namespace detail;

namespace {

/// Checks a call that takes steps, and returns its fingerprint.
Fingerprint fingerprint_of_steps(const DomainStep& step, StreamRef stream, std::int64_t first,
                                 std::int64_t steps) {
  step.domain->require_stream(stream);
  if (steps < 0) {
    fail("{}: cannot take {} steps", step.program.file, steps);
  }
  require_rows(step.program, step.binding, first, steps);
  Fingerprint fingerprint{{"the text", step.stencil->text},
                          {"the count of steps", std::to_string(steps)},
                          {"the first step", std::to_string(first)}};
  for (std::size_t slot = 0; const double number : step.binding.scalars) {
    fingerprint.emplace_back(
        "the scalar " + step.program.scalars[slot].name,
        step.binding.device_scalars.contains(slot) ? "an array" : fmt::to_string(number));
    ++slot;
  }
  return fingerprint;
}

/// Collective. Returns the loop for a feed and options, which is the last call's if it suits all
/// ranks. `work` checks the other arguments, and returns their fingerprint.
DomainLoop& loop_for(DomainStep& step, std::string_view call, const Feed& feed,
                     const LoopOptions& given, const std::function<Fingerprint()>& work) {
  const Communicator& communicator = step.domain->communicator;
  LoopOptions options = given;
  communicator.agree(call, [&] {
    step.strip_halos(options.spares);
    Fingerprint fingerprint = work();
    std::string pairs;
    for (const auto& [state, value] : feed) {
      pairs += fmt::format("{}{}: {}", pairs.empty() ? "" : ", ", state, value);
    }
    fingerprint.emplace_back("the feed", "{" + pairs + "}");
    fingerprint.emplace_back("the plan", options.plan ? to_string(*options.plan) : "none");
    return fingerprint;
  });
  if (communicator.or_of_ranks(!step.last_loop || !step.last_loop->is_for(feed, options))) {
    step.last_loop.reset();
    step.last_loop = std::make_shared<DomainLoop>(step, DomainLoop::Settings{feed, options});
  }
  return *step.last_loop;
}

/// Drops the loop after a failure, as its parts no longer know which arrays hold the state.
void take_steps(std::shared_ptr<DomainLoop>& loop, StreamRef stream, std::int64_t first,
                std::int64_t steps) {
  try {
    if (steps > 0) {
      loop->take_steps(stream, first, steps);
    }
  } catch (...) {
    loop.reset();
    throw;
  }
}

}  // namespace

void BoundStencil::run(StreamRef stream) const {
  DomainStep& step = *state_;
  const std::int64_t first = step.options.first_step;
  step.domain->communicator.agree("run",
                                  [&] { return fingerprint_of_steps(step, stream, first, 1); });
  if (!step.single_step) {
    step.single_step = std::make_shared<DomainLoop>(step, std::nullopt);
  }
  take_steps(step.single_step, stream, first, 1);
}

void BoundStencil::iterate(StreamRef stream, std::int64_t steps, const Feed& feed,
                           const LoopOptions& options) const {
  DomainStep& step = *state_;
  const std::int64_t first = options.first_step.value_or(step.options.first_step);
  loop_for(step, "iterate", feed, options,
           [&] { return fingerprint_of_steps(step, stream, first, steps); });
  take_steps(step.last_loop, stream, first, steps);
}

std::int64_t BoundStencil::iterate_until(StreamRef stream, std::int64_t steps, const Until& until,
                                         const Feed& feed, const LoopOptions& options) const {
  DomainStep& step = *state_;
  const std::int64_t first = options.first_step.value_or(step.options.first_step);
  std::map<std::size_t, double> bounds;
  loop_for(step, "iterate_until", feed, options, [&] {
    bounds = thresholds_of(step.program, until);
    Fingerprint fingerprint = fingerprint_of_steps(step, stream, first, steps);
    fingerprint.emplace_back("the steps between checks", std::to_string(until.every));
    for (const auto& [name, bound] : until.below) {
      fingerprint.emplace_back("until", fmt::format("{} below {}", name, bound));
    }
    return fingerprint;
  });
  const auto is_below = [&](const auto& each) { return step.totals[each.first] < each.second; };
  std::int64_t taken = 0;
  do {
    const std::int64_t count = std::min(until.every, steps - taken);
    take_steps(step.last_loop, stream, first + taken, count);
    taken += count;
  } while (taken < steps && !std::ranges::all_of(bounds, is_below));
  return taken;
}

void BoundStencil::set(std::string_view scalar, double value) const {
  const ir::Program& program = state_->program;
  const std::size_t slot = slot_named(program, program.scalars, scalar, "scalar");
  if (state_->binding.device_scalars.contains(slot)) {
    fail("{}: {} is bound to an array, so write to that", program.file, scalar);
  }
  state_->binding.scalars[slot] = value;
}

void BoundStencil::set_first_step(std::int64_t step) const { state_->options.first_step = step; }

double BoundStencil::fetch(std::string_view reduction) const {
  const ir::Program& program = state_->program;
  const std::size_t slot = slot_named(program, program.reductions, reduction, "reduction");
  if (state_->totals.empty()) {
    fail("{} cannot be fetched before a step has been taken", reduction);
  }
  return state_->totals[slot];
}

const Box& BoundStencil::box() const noexcept { return state_->box; }

LoopPlan BoundStencil::plan(const Feed& feed, const LoopOptions& options) const {
  return loop_for(*state_, "plan", feed, options, [] { return Fingerprint{}; }).plan();
}

Traffic BoundStencil::traffic(const Feed& feed, const LoopOptions& options) const {
  return loop_for(*state_, "traffic", feed, options, [] { return Fingerprint{}; }).traffic();
}

std::string BoundStencil::schedule(const Feed& feed, const LoopOptions& options) const {
  return loop_for(*state_, "schedule", feed, options, [] { return Fingerprint{}; }).schedule();
}

}  // namespace kiln::mpi
