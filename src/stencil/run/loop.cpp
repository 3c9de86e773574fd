#include "stencil/run/loop.hpp"

#include <algorithm>

#include "kiln/copy.hpp"
#include "kiln/detail/interrupt.hpp"
#include "kiln/stream.hpp"
#include "stencil/codegen/emit.hpp"
#include "stencil/front/bind_series.hpp"
#include "stencil/front/broadcast.hpp"
#include "stencil/run/device_model.hpp"
#include "stencil/run/fallback.hpp"
#include "stencil/schedule/plans.hpp"
#include "support/fail.hpp"
#include "support/log.hpp"

namespace kiln::detail {
namespace {

/// The steps in a graph. After so many, chains of two, three, four or six arrays are back where
/// they were.
constexpr int graph_steps = 48;
constexpr int out_of_memory = 2;  // The CUresult.

}  // namespace

Loop::Loop(BoundState& bound, Feed feed, LoopOptions options)
    : bound_{bound},
      feed_{std::move(feed)},
      options_{std::move(options)},
      planner_{bound.plans->program,
               binding_,
               bound.plans->layouts,
               roles_,
               bound.pins(),
               arrays_.why_no_passes(),
               [this](const std::optional<LoopPlan>& plan) { return step_by(plan); }} {
  bound.claim_memory();
}

bool Loop::is_for(const Feed& feed, const LoopOptions& options) const {
  return feed == feed_ && options.plan == options_.plan && options.allocate == options_.allocate &&
         std::ranges::equal(options.spares, options_.spares, is_same_array);
}

AnyArrayView Loop::array(std::string_view field) const {
  const std::optional<std::size_t> slot = ir::slot_of(stencil_.program.fields, field);
  if (!slot || (!feed_.contains(std::string{field}) &&
                std::ranges::none_of(roles_.chains, [&](const Roles::Chain& chain) {
                  return chain.states.front() == slot;
                }))) {
    fail("{}: the feed has no state named {}", stencil_.options.name, field);
  }
  return to_user_order(arrays_.all()[rotation_.array_of(*slot)], binding_);
}

void Loop::use_device(Device device) {
  if (device_ && device_ != device) {
    fail("{}: this time loop is for device {}, but the stream is of device {}",
         stencil_.options.name, device_->id(), device.id());
  }
  device_ = device;
  arrays_.spares().require_usable();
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

void Loop::refuse_capture_of_steps(StreamRef stream) const {
  if (counts_steps_ && stream.is_capturing()) {
    fail(
        "{}: a TimeLoop counts step() on, and the replays of a graph would not; capture "
        "BoundStencil's iterate, which starts at first_step each time",
        stencil_.options.name);
  }
}

void Loop::take_scalars() {
  const std::vector<double>& wanted = binding_.scalars;
  if (std::ranges::equal(std::as_bytes(std::span{scalars_}), std::as_bytes(std::span{wanted}))) {
    return;
  }
  scalars_ = wanted;
  replays_.clear();
  unrecorded_.clear();
  for (auto& [arrays, step] : steps_) {
    for (std::size_t slot = 0; slot < scalars_.size(); ++slot) {
      step.set_scalar(slot, scalars_[slot]);
    }
  }
}

void Loop::advance(StreamRef stream, std::int64_t steps, CallPiece piece) {
  if (steps < 0) {
    fail("{}: cannot take {} steps", stencil_.options.name, steps);
  }
  require_rows(stencil_.program, binding_, clock_.step, steps);
  take_steps(stream, steps, piece);
}

void Loop::find_points(StreamRef stream) {
  bound_.indices.sort_scattered(stream);
  if (tables_) {
    tables_->forget();
  }
}

void Loop::take_steps(StreamRef stream, std::int64_t steps, CallPiece piece) {
  const LoopPlan chosen = plan(stream.device());
  if (steps == 0) {
    return;
  }
  if (is_empty(binding_.box) && binding_.series.empty()) {
    bound_.step.run(stream, clock_);
    clock_.step += steps;
    return;
  }
  if (piece.is_first) {
    note_capture(stream);
    take_scalars();
    find_points(stream);
  }
  if (is_empty(binding_.box)) {  // Nothing changes, so no array is handed on.
    run(stream,
        Actions(static_cast<std::size_t>(steps), {Action::Kind::step, rotation_.state().arrays}),
        clock_, true);
    note_use(stream, true);
    return;
  }
  // A pass neither gives results nor writes fields that are no state, so it leaves the last step.
  const std::int64_t last =
      piece.is_last && (roles_.has_outputs || !binding_.results.empty()) ? 1 : 0;
  if (takes_passes_ && steps_.empty() && last + steps_left_by_passes(steps - last, chosen) > 0) {
    step_by(step_plan_);  // If it lacks its scratch arrays, that is said before any pass has run.
  }
  run_steps(stream, last + run_graphs(stream, run_passes(stream, steps - last)), piece.is_last);
  if (piece.is_last) {
    Actions actions;
    rotation_.settle_in_place(actions);
    run(stream, actions, clock_);
  }
  note_use(stream, steps > 1 || !piece.is_last);
  if (was_captured_) {
    move_to_bound_arrays(stream);
  }
}

void Loop::free_scratch(StreamRef stream) {
  if (is_in_spares_ && !bound_.plans->scratch_prototypes().empty()) {
    move_to_bound_arrays(stream);
  }
}

void Loop::run_steps(StreamRef stream, std::int64_t steps, bool reduces) {
  if (steps > 0) {
    free_scratch(stream);
  }
  if (steps > 0 && steps_.empty()) {  // Here a compile can still be broken off.
    Actions first;
    Rotation{rotation_}.step(first);
    prepare(stream, first);
  }
  for (std::int64_t step = 1; step <= steps; ++step) {
    Actions actions;
    rotation_.step(actions);
    run(stream, actions, clock_, reduces && step == steps);
    stop_if_interrupted(stream);
  }
}

void Loop::stop_if_interrupted(StreamRef stream) {
  try {
    detail::check_interrupt();
  } catch (...) {
    drain_tables(stream);
    move_to_bound_arrays(stream);
    note_use(stream, true);
    throw;
  }
}

std::int64_t Loop::steps_left_by_passes(std::int64_t steps, const LoopPlan& plan) const {
  // A marching pass takes as long for a few steps as for all of them.
  const int least = plan.method == LoopMethod::resident || options_.plan ? 2 : 3;
  return steps % plan.depth < least ? steps % plan.depth : 0;
}

std::int64_t Loop::run_passes(StreamRef stream, std::int64_t steps) {
  const Device device = stream.device();
  while (takes_passes_) {
    const LoopPlan chosen = plan(device);
    if (steps_left_by_passes(steps, chosen) == steps) {
      break;
    }
    try {
      arrays_.add_spares(stream, rotation_);
    } catch (const DriverError& error) {
      if (error.code() != out_of_memory || options_.plan) {
        throw;
      }
      log(LogLevel::info, "{} is iterated by sweeps, for want of memory", stencil_.options.name);
      adopt({}, device);
      break;
    }
    const auto count = static_cast<int>(std::min<std::int64_t>(steps, chosen.depth));
    const std::optional<std::string> failure =
        try_plan(may_fall_back_, [&] { run_pass(stream, count, steps); });
    if (failure) {
      drain_tables(stream);
      failed_.push_back(chosen);
      if (failed_.size() == 1) {
        warn_of_fallback(stencil_.options.name, chosen, *failure);
      }
      adopt(next_plan(device).value_or(LoopPlan{}), device);
      continue;
    }
    steps -= count;
    stop_if_interrupted(stream);
  }
  drain_tables(stream);
  return steps;
}

void Loop::drain_tables(StreamRef stream) {
  if (tables_ && tables_->is_filled()) {
    tables_->drain(stream, binding_over(rotation_.state().arrays), clock_.step);
  }
}

void Loop::run_pass(StreamRef stream, int steps, std::int64_t all) {
  if (!pass_) {
    const Device device = stream.device();
    const MarchShape shape = planner_.shape_of(plan(device), model_of(device));
    pass_.emplace(
        shape,
        stencil_.kernel(pass_source(shape), shape.fusion.program.values.size(), "pass", device),
        device);
  }
  Pass& pass = *pass_;
  PassTables& tables = tables_ ? *tables_
                               : tables_.emplace(stream, bound_, planner_.tables(),
                                                 plan(stream.device()).depth, pass.warps());
  if (!tables.has_rows(clock_.step, steps)) {
    drain_tables(stream);
    tables.fill(stream, binding_, clock_.step, all);
  }
  Actions rims;
  rotation_.restore_rims(rims);
  run(stream, rims, clock_);
  before_pass_ = rotation_.state();
  try {
    pass.run(stream, rotation_.pass(steps), arrays_.all(), binding_, tables.tables(),
             tables.clock_at(clock_.step));
  } catch (...) {
    rotation_.set_state(before_pass_);
    throw;
  }
  is_in_spares_ = true;
  clock_.step += steps;
}

std::int64_t Loop::run_graphs(StreamRef stream, std::int64_t steps) {
  const bool has_graphs = plan(stream.device()).method == LoopMethod::graph;
  if (has_graphs && is_in_spares_) {
    move_to_bound_arrays(stream);
  }
  for (; has_graphs && steps >= graph_steps && !stream.is_capturing(); steps -= graph_steps) {
    const Rotation::State before = rotation_.state();
    auto replay = replays_.find(before);
    if (replay == replays_.end()) {
      // Making a graph costs more than one replay saves.
      const bool comes_again = steps >= 2 * graph_steps || !unrecorded_.insert(before).second;
      std::optional<Replay> made = comes_again ? record_graph(stream) : std::nullopt;
      if (!made) {
        break;
      }
      replay = replays_.emplace(before, std::move(*made)).first;
    }
    if (graph_start_) {
      fill(stream, DeviceSpan{graph_start_->data(), 1}, std::bit_cast<double>(clock_.step));
    }
    replay->second.graph.launch(stream);
    clock_.step += graph_steps;
    rotation_.set_state(replay->second.after);
    stop_if_interrupted(stream);
  }
  return steps;
}

std::optional<Loop::Replay> Loop::record_graph(StreamRef stream) {
  Rotation ahead = rotation_;
  Actions actions;
  for (int step = 0; step < graph_steps; ++step) {
    ahead.step(actions);
  }
  prepare(stream, actions);
  const Stream recorder{stream.device()};
  if (recorder.context() != stream.context()) {
    return std::nullopt;
  }
  if (counts_steps_ && !graph_start_) {
    graph_start_.emplace(stream, 1);
  }
  Clock clock{.start = graph_start_ ? graph_start_->data() : nullptr};
  return Replay{Graph::capture(recorder, [&] { run(recorder, actions, clock); }), ahead.state()};
}

void Loop::settle(StreamRef stream) {
  use_device(stream.device());
  note_capture(stream);
  move_to_bound_arrays(stream);
}

void Loop::move_to_bound_arrays(StreamRef stream) {
  Actions actions;
  rotation_.settle(actions);
  is_in_spares_ = false;
  run(stream, actions, clock_);
  if (!actions.empty()) {
    note_use(stream, false);
  }
}

void Loop::divert(std::size_t state, const AnyArrayView& array) {
  const ir::Program& program = stencil_.program;
  const auto is_written = [&](const auto& pair) {
    return !program.fields[ir::slot_of(program.fields, pair.first).value_or(0)].written.empty();
  };
  // Each set of arrays has its own launches, and those of a reduction take memory.
  if (rotation_.can_divert(state) && std::ranges::none_of(feed_, is_written) &&
      program.reductions.empty() && !is_empty(binding_.box)) {
    rotation_.divert(state, arrays_.number_of(to_kernel_order(array, binding_)));
  }
}

void Loop::restart(StreamRef stream) {
  Actions actions;
  rotation_.restart(actions);
  is_in_spares_ = false;
  run(stream, actions, clock_);
}

std::shared_ptr<const Schedule> Loop::step_by(const std::optional<LoopPlan>& plan) {
  const std::shared_ptr<StepPlans> plans =
      stencil_.plan(binding_, {bound_.options.tiling, plan, bound_.options.placements});
  return {plans, &Step{stencil_, binding_, plans, arrays_.spares(), bound_.indices}.schedule()};
}

Binding Loop::binding_over(const std::vector<std::size_t>& arrays) const {
  Binding binding = binding_;
  std::ranges::transform(arrays, binding.fields.begin(),
                         [&](std::size_t array) { return arrays_.all()[array]; });
  binding.rims = roles_.rims();
  return binding;
}

Step& Loop::step_over(StreamRef stream, const std::vector<std::size_t>& arrays) {
  if (const auto found = steps_.find(arrays); found != steps_.end()) {
    return found->second;
  }
  Binding binding = binding_over(arrays);
  binding.results = bound_.step.results(stream);
  // The arrays may differ in alignment or order, and a pinned tiling then suit only some.
  const bool suits = find_layouts(binding, axes_of(binding)).width == bound_.plans->layouts.width;
  std::shared_ptr<StepPlans> plans = stencil_.plan(
      binding,
      {suits ? bound_.options.tiling : std::nullopt, step_plan_, bound_.options.placements});
  return steps_
      .try_emplace(arrays, stencil_, std::move(binding), std::move(plans), arrays_.spares(),
                   bound_.indices)
      .first->second;
}

void Loop::prepare(StreamRef stream, const Actions& actions) {
  for (const Action& action : actions) {
    if (action.kind == Action::Kind::step) {
      step_over(stream, action.from).prepare(stream);
    } else {
      arrays_.prepare(stream, action);
    }
  }
}

void Loop::run(StreamRef stream, const Actions& actions, Clock& clock, bool reduces) {
  const InterruptScope never{[] {}};  // The rotation counts these as done.
  for (const Action& action : actions) {
    if (action.kind == Action::Kind::step) {
      step_over(stream, action.from).run(stream, clock, reduces);
      ++clock.step;
    } else {
      arrays_.prepare(stream, action);
      arrays_.run(stream, action);
    }
  }
}

void Loop::note_use(StreamRef stream, bool by_every_step) {
  arrays_.spares().note_use(stream);
  bound_.step.note_use(stream);
  bound_.indices.note_use(stream);
  if (graph_start_) {
    graph_start_->note_use(stream);
  }
  for (auto& [arrays, step] : steps_) {
    if (by_every_step) {
      step.note_use(stream);
    }
  }
}

}  // namespace kiln::detail
