#include "stencil/gradient/backward_run.hpp"

#include "kiln/detail/interrupt.hpp"
#include "stencil/front/broadcast.hpp"

namespace kiln::detail {
namespace {

const AnyArrayView& state_prototype(const GradientProblem& problem, std::size_t slot) {
  return problem.prototypes.at(problem.program.fields[slot].name);
}

}  // namespace

std::size_t checkpoint_size(const GradientProblem& problem) {
  std::size_t bytes = 0;
  for (const std::size_t slot : problem.step.states) {
    bytes += room_for(state_prototype(problem, slot));
  }
  return bytes;
}

StateArrays kept_checkpoint(const GradientProblem& problem, const std::byte* checkpoints,
                            std::int64_t number) {
  checkpoints += static_cast<std::size_t>(number - 1) * checkpoint_size(problem);
  StateArrays arrays;
  for (const std::size_t slot : problem.step.states) {
    arrays.emplace(slot, moved_to(checkpoints, state_prototype(problem, slot)));
    checkpoints += room_for(state_prototype(problem, slot));
  }
  return arrays;
}

BackwardRun::BackwardRun(const GradientProblem& problem, Arena& arena,
                         const std::vector<StencilArgument>& seeds, const NamedArrays& gradients)
    : problem_{problem}, arena_{arena}, arrays_{problem, arena, seeds, gradients} {
  const ir::Program& program = problem.program;
  std::set<std::string> by;
  std::ranges::transform(gradients, std::inserter(by, by.end()),
                         [](const auto& each) { return each.first; });
  std::set<std::string> at_last;
  std::set<std::string> always;
  for (const StencilArgument& seed : seeds) {
    const std::optional<std::size_t> field = ir::slot_of(program.fields, seed.name);
    if (ir::slot_of(program.series, seed.name) || (field && problem.step.states.contains(*field))) {
      always.insert(seed.name);
    }
    at_last.insert(seed.name);
  }
  if (at_last != always) {
    last_ = bind(write_adjoint(problem.step, by, at_last));
  }
  if (!last_ || problem.options.steps > 1) {
    others_ = bind(write_adjoint(problem.step, by, always));
  }
  feed_ = arrays_.feed();
  if (!arrays_.record().empty()) {
    forward_.emplace(problem, arena, NamedArrays{}, true);
    records_.push_back(arrays_.record());
  } else if (can_loop()) {
    const BoundState& bound = others_.front().bound;
    arena.count(spare_bytes(bound, assign_roles(bound.stencil->program, bound.bound, feed_)));
  }
}

auto BackwardRun::bind(std::vector<AdjointText> texts) -> std::list<BoundText> {
  std::list<BoundText> bound;
  for (AdjointText& text : texts) {
    text.options.arithmetic = problem_.real();
    const std::shared_ptr<StencilState> stencil = problem_.stencil->derive(text.text, text.options);
    std::vector<StencilArgument> arguments = arrays_.arguments_of(text);
    arena_.count(
        scratch_bytes(bound.emplace_back(std::move(text), stencil, std::move(arguments)).bound));
  }
  return bound;
}

bool BackwardRun::can_loop() const {
  if (others_.size() != 1 || problem_.options.steps < 3) {
    return false;
  }
  const BoundText& only = others_.front();
  const auto role = [](const auto& argument) { return argument.second.role; };
  return std::ranges::count(only.text.arguments, AdjointArgument::Role::row_terms, role) == 0 &&
         assign_roles(only.stencil->program, only.bound.bound, feed_, false).steps_differ;
}

std::size_t BackwardRun::record_size() const {
  // Each record has its own launches, and those keep a double for each block of a reduction.
  constexpr std::size_t cells_for_each_byte = 8;
  std::size_t bytes = 0;
  for (const auto& [slot, array] : arrays_.record()) {
    bytes += room_for(array);
  }
  for (const BoundText& text : others_) {
    bytes += bytes == 0 ? 0
                        : text.stencil->program.reductions.size() *
                              problem_.prototype_of(problem_.real()).size() / cells_for_each_byte;
  }
  return bytes;
}

std::string BackwardRun::texts() const {
  std::string all;
  for (const BoundText& each : last_ ? *last_ : others_) {
    all += (all.empty() ? "" : "\n") + each.text.text;
  }
  return all;
}

Step& BackwardRun::step_of(BoundText& text, std::size_t record) {
  BoundState& bound = text.bound;
  const std::pair key{record, is_swapped_};
  if (const auto known = text.steps.find(key); known != text.steps.end()) {
    return known->second;
  }
  Binding binding = bound.bound;
  const std::vector<ir::Field>& fields = text.stencil->program.fields;
  for (std::size_t slot = 0; slot < fields.size(); ++slot) {
    const AdjointArgument& argument = text.text.arguments.at(fields[slot].name);
    if (argument.role == AdjointArgument::Role::field && arrays_.record().contains(argument.slot)) {
      binding.fields[slot] = to_kernel_order(records_[record].at(argument.slot), binding);
    }
    if (is_swapped_ && feed_.contains(fields[slot].name)) {
      std::swap(binding.fields[slot],
                binding.fields[ir::slot_of(fields, feed_.at(fields[slot].name)).value_or(slot)]);
    }
  }
  return text.steps
      .try_emplace(key, *text.stencil, std::move(binding), bound.plans, bound.spares, bound.indices)
      .first->second;
}

void BackwardRun::undo(const ArrayWork& work, std::int64_t step, std::size_t record) {
  const StreamRef stream = work.stream();
  check_interrupt();
  for (BoundText& text : step == 0 && last_ ? *last_ : others_) {
    if (step <= (last_ ? 1 : 0)) {
      text.bound.indices.sort_scattered(stream);
    }
    step_of(text, record).run(stream, {step});
    text.bound.indices.note_use(stream);
    text.bound.spares.note_use(stream);
    arrays_.add_up_rows(work, text.text, step);
  }
  is_swapped_ = !is_swapped_ && !feed_.empty();
}

void BackwardRun::settle(const ArrayWork& work) {
  if (!is_swapped_) {
    return;
  }
  is_swapped_ = false;
  for (const auto& [gradient, next] : feed_) {
    work.assign(arrays_.array(next), arrays_.array(gradient));
  }
}

void BackwardRun::undo_all(const ArrayWork& work) {
  const std::int64_t steps = problem_.options.steps;
  const bool loops = can_loop();
  const std::int64_t singly = others_.empty() ? 1 : !loops ? steps : last_ ? 1 : 0;
  for (std::int64_t step = 0; step < singly; ++step) {
    undo(work, step, 0);
  }
  if (loops) {
    settle(work);
    Loop loop{others_.front().bound, feed_, {.first_step = singly}};
    loop.advance(work.stream(), steps - singly);
    loop.settle(work.stream());
  }
}

StateArrays BackwardRun::take_like(const StateArrays& prototypes) {
  StateArrays arrays;
  for (const auto& [slot, prototype] : prototypes) {
    arrays.emplace(slot, arena_.take(state_prototype(problem_, slot)));
  }
  return arrays;
}

void BackwardRun::undo_from_checkpoints(const ArrayWork& work, const CheckpointPlan& plan,
                                        const std::byte* checkpoints) {
  std::vector<StateArrays> held(1);
  for (const std::size_t slot : problem_.step.states) {
    held[0].emplace(slot, arrays_.first_of(slot));
  }
  while (std::ssize(held) <= plan.kept() + plan.spares) {
    held.push_back(std::ssize(held) <= plan.kept()
                       ? kept_checkpoint(problem_, checkpoints, std::ssize(held))
                       : take_like(held[0]));
  }
  while (std::ssize(records_) < plan.block) {
    records_.push_back(take_like(records_[0]));
  }
  ForwardRun& forward = *forward_;  // NOLINT(bugprone-unchecked-optional-access)
  forward.start(work);
  const auto undo_block = [&](std::int64_t first, std::int64_t count) {
    const auto records = static_cast<std::size_t>(count);
    forward.save(work, records_[0]);
    for (std::size_t record = 1; record < records; ++record) {
      forward.step_into(work, records_[record]);
    }
    for (std::size_t record = records; record-- > 0;) {
      undo(work, problem_.options.steps - 1 - first - static_cast<std::int64_t>(record), record);
    }
  };
  const auto at = [&](std::int64_t number) { return held[static_cast<std::size_t>(number)]; };
  reverse(plan,
          {[&](std::int64_t number, std::int64_t step) { forward.load(work, at(number), step); },
           [&](std::int64_t steps) { forward.advance(work.stream(), steps); },
           [&](std::int64_t number) { forward.save(work, at(number)); }, undo_block});
}

void BackwardRun::run(const ArrayWork& work, const CheckpointPlan& plan,
                      const std::byte* checkpoints) {
  arrays_.start(work);
  if (forward_) {
    undo_from_checkpoints(work, plan, checkpoints);
  } else {
    undo_all(work);
  }
  settle(work);
  arrays_.finish(work);
}

}  // namespace kiln::detail
