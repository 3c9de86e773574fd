#include "stencil/loop/loop.hpp"

#include <algorithm>

#include "kiln/detail/interrupt.hpp"
#include "kiln/stream.hpp"
#include "stencil/emit.hpp"
#include "stencil/loop/emit_pass.hpp"
#include "stencil/loop/planner.hpp"
#include "support/fail.hpp"
#include "support/log.hpp"
#include "tune/winners.hpp"

namespace kiln::detail {
namespace {

/// Chains of two, three, four or six arrays are back where they were after it.
constexpr int graph_steps = 48;
constexpr int out_of_memory = 2;  // The CUresult.

}  // namespace

Loop::Loop(Sweep& sweep, const BindOptions& bind_options, Feed feed, LoopOptions options)
    : bound_{sweep},
      bind_options_{bind_options},
      feed_{std::move(feed)},
      options_{std::move(options)} {}

bool Loop::is_for(const Feed& feed, const LoopOptions& options) const {
  return feed == feed_ && options.plan == options_.plan && options.allocate == options_.allocate &&
         std::ranges::equal(options.spares, options_.spares, is_same_array);
}

AnyArrayView Loop::array(std::string_view field) const {
  if (!feed_.contains(std::string{field})) {
    fail("{}: the feed has no state named {}", stencil_.options.name, field);
  }
  return arrays_.all()[rotation_.array_of(stencil_.analysis.find(field)->slot)];
}

void Loop::use_device(Device device) {
  if (device_ && device_ != device) {
    fail("{}: this time loop is for device {}, but the stream is of device {}",
         stencil_.options.name, device_->id(), device.id());
  }
  device_ = device;
  arrays_.require_usable();
}

void Loop::note_capture(StreamRef stream) {
  if (!stream.is_capturing()) {
    return;
  }
  Rotation settled = rotation_;
  Actions actions;
  settled.settle(actions);
  if (!actions.empty()) {
    fail(
        "{}: this time loop cannot be captured while its state is away from the arrays that it was "
        "bound to, as a replay would not find it; call settle before the capture",
        stencil_.options.name);
  }
  rotation_.set_state(settled.state());
  was_captured_ = true;
}

std::string Loop::obstacle_to(const LoopPlan& plan, Device device) const {
  if (uses_passes(plan) && !arrays_.can_fuse()) {
    return fmt::format("it needs {} spare arrays, and may not allocate them",
                       arrays_.spares_wanted());
  }
  return detail::obstacle_to(plan, fusion_, device);
}

const LoopPlan& Loop::plan(Device device) {
  use_device(device);
  if (plan_) {
    return *plan_;
  }
  if (options_.plan) {
    if (const std::string obstacle = obstacle_to(*options_.plan, device); !obstacle.empty()) {
      fail("{}: the plan \"{}\" cannot be used: {}", stencil_.options.name,
           to_string(*options_.plan), obstacle);
    }
    return plan_.emplace(*options_.plan);
  }
  const auto winner = WinnerFile{{}, device, problem()}.load();
  const auto tuned = winner ? to_plan(winner->variant) : std::nullopt;
  const bool is_tuned = tuned && obstacle_to(*tuned, device).empty();
  plan_ = is_tuned ? *tuned : rank_plans(fusion_, device, arrays_.can_fuse()).front();
  log(LogLevel::info, "{} is iterated by the {} plan: {}{}{}", stencil_.options.name,
      is_tuned ? "tuned" : "planner's", to_string(*plan_),
      fusion_.obstacle.empty() ? "" : "; its steps cannot be fused, as ", fusion_.obstacle);
  return *plan_;
}

void Loop::adopt(const LoopPlan& plan, const std::optional<Kernel>& kernel) {
  plan_ = plan;
  pass_.reset();
  if (kernel && device_) {
    pass_.emplace(PassShape{fusion_, plan}, *kernel, *device_);
  }
}

std::string Loop::source(Device device) {
  const LoopPlan& chosen = plan(device);
  return uses_passes(chosen) ? emit_pass(PassShape{fusion_, chosen})
                             : emit_source(stencil_.analysis, stencil_.boundaries, bound_.plan());
}

void Loop::take_scalars() {
  const std::vector<double>& wanted = bound_.binding().scalars;
  if (std::ranges::equal(std::as_bytes(std::span{scalars_}), std::as_bytes(std::span{wanted}))) {
    return;
  }
  scalars_ = wanted;
  replays_.clear();
  for (auto& [arrays, sweep] : sweeps_) {
    for (std::size_t slot = 0; slot < scalars_.size(); ++slot) {
      sweep.set_scalar(slot, scalars_[slot]);
    }
  }
}

void Loop::advance(StreamRef stream, std::int64_t steps) {
  if (steps < 0) {
    fail("{}: cannot take {} steps", stencil_.options.name, steps);
  }
  const LoopMethod method = plan(stream.device()).method;
  if (steps == 0) {
    return;
  }
  if (bound_.binding().is_empty()) {
    bound_.run(stream);
    return;
  }
  note_capture(stream);
  take_scalars();
  // Only a sweep reduces, or writes fields that are no state.
  const std::int64_t last = roles_.has_outputs || !bound_.binding().results.empty() ? 1 : 0;
  const std::int64_t left =
      last + (method == LoopMethod::sweeps  ? steps - last
              : method == LoopMethod::graph ? run_graphs(stream, steps - last)
                                            : run_passes(stream, steps - last));
  if (left > 0 && sweeps_.empty()) {  // Here a compile can still be broken off.
    Actions first;
    Rotation{rotation_}.sweep(first);
    prepare(stream, first);
  }
  for (std::int64_t step = 1; step <= left; ++step) {
    Actions actions;
    rotation_.sweep(actions);
    rotation_.ready_rims(actions);
    run(stream, actions, step == left);
    stop_if_interrupted(stream);
  }
  note_use(stream, steps > 1);
  if (was_captured_) {
    bring_home(stream);
  }
}

void Loop::stop_if_interrupted(StreamRef stream) {
  try {
    detail::check_interrupt();
  } catch (...) {
    bring_home(stream);
    note_use(stream, true);
    throw;
  }
}

std::int64_t Loop::run_passes(StreamRef stream, std::int64_t steps) {
  const LoopPlan chosen = plan(stream.device());
  // A marching pass takes as long for a few steps as for all of them.
  const int least =
      chosen.method == LoopMethod::resident || options_.plan ? 2 : std::min(chosen.depth, 3);
  if (steps < least) {
    return steps;
  }
  try {
    arrays_.add_spares(stream, rotation_);
  } catch (const DriverError& error) {
    if (error.code() != out_of_memory || options_.plan) {
      throw;
    }
    log(LogLevel::info, "{} is iterated by sweeps, for want of memory", stencil_.options.name);
    adopt({});
    return steps;
  }
  if (!pass_) {
    adopt(chosen, stencil_.kernel(source(stream.device()), "pass", stream.device()));
  }
  for (; steps >= least; steps -= std::min<std::int64_t>(steps, chosen.depth)) {
    Actions actions;
    rotation_.pass(static_cast<int>(std::min<std::int64_t>(steps, chosen.depth)), actions);
    run(stream, actions);
    stop_if_interrupted(stream);
  }
  return steps;
}

std::int64_t Loop::run_graphs(StreamRef stream, std::int64_t steps) {
  for (; steps >= graph_steps && !stream.is_capturing(); steps -= graph_steps) {
    const Rotation::State before = rotation_.state();
    auto replay = replays_.find(before);
    if (replay == replays_.end()) {
      if (steps < 2 * graph_steps) {
        break;  // Making a graph costs more than one replay saves.
      }
      Rotation ahead = rotation_;
      Actions actions;
      for (int step = 0; step < graph_steps; ++step) {
        ahead.sweep(actions);
        ahead.ready_rims(actions);
      }
      prepare(stream, actions);
      const Stream recorder{stream.device()};
      if (recorder.context() != stream.context()) {
        break;
      }
      replay =
          replays_
              .emplace(before, Replay{Graph::capture(recorder, [&] { run(recorder, actions); }),
                                      ahead.state()})
              .first;
    }
    replay->second.graph.launch(stream);
    rotation_.set_state(replay->second.after);
    stop_if_interrupted(stream);
  }
  return steps;
}

void Loop::settle(StreamRef stream) {
  use_device(stream.device());
  note_capture(stream);
  bring_home(stream);
}

void Loop::bring_home(StreamRef stream) {
  Actions actions;
  rotation_.settle(actions);
  run(stream, actions);
  if (!actions.empty()) {
    note_use(stream, false);
  }
}

Sweep& Loop::sweep_over(StreamRef stream, const std::vector<std::size_t>& arrays) {
  if (const auto found = sweeps_.find(arrays); found != sweeps_.end()) {
    return found->second;
  }
  Binding binding = bound_.binding();
  std::ranges::transform(arrays, binding.fields.begin(),
                         [&](std::size_t array) { return arrays_.all()[array]; });
  for (std::size_t slot = 0; slot < binding.results.size(); ++slot) {
    bound_.prepare(stream);
    binding.results[slot] = bound_.result(slot);
  }
  // The arrays may differ in alignment or order, and a pinned tiling then suit only some.
  Plan plan = stencil_.plan(binding, std::nullopt);
  if (bind_options_.tiling && plan.width == bound_.plan().width) {
    plan = stencil_.plan(binding, bind_options_.tiling);
  }
  return sweeps_.try_emplace(arrays, bound_.stencil(), std::move(binding), std::move(plan))
      .first->second;
}

void Loop::prepare(StreamRef stream, const Actions& actions) {
  for (const Action& action : actions) {
    if (action.kind == Action::Kind::sweep) {
      sweep_over(stream, action.from).prepare(stream);
    } else if (action.kind != Action::Kind::pass) {
      arrays_.prepare(stream, action);
    }
  }
}

void Loop::run(StreamRef stream, const Actions& actions, bool reduces) {
  const InterruptScope never{[] {}};  // The rotation counts these as done.
  for (const Action& action : actions) {
    if (action.kind == Action::Kind::sweep) {
      sweep_over(stream, action.from).run(stream, reduces);
    } else if (action.kind != Action::Kind::pass) {
      arrays_.prepare(stream, action);
      arrays_.run(stream, action);
    } else if (pass_) {
      pass_->run(stream, action, arrays_.all());
    }
  }
}

void Loop::note_use(StreamRef stream, bool by_every_sweep) {
  arrays_.note_use(stream);
  bound_.note_use(stream);
  for (auto& [arrays, sweep] : sweeps_) {
    if (by_every_sweep) {
      sweep.note_use(stream);
    }
  }
}

}  // namespace kiln::detail
