#include "stencil/gradient/forward_run.hpp"

#include "stencil/front/broadcast.hpp"
#include "stencil/run/transfer.hpp"

namespace kiln::detail {

std::size_t scratch_bytes(const BoundState& bound) {
  std::size_t most = 0;
  for (const Schedule& schedule : bound.plans->schedules) {
    std::size_t bytes = 0;
    for (const AnyArrayView& prototype : schedule.scratch) {
      bytes += room_for(prototype);
    }
    most = std::max(most, bytes);
  }
  return most;
}

std::size_t spare_bytes(const BoundState& bound, const Roles& roles) {
  std::size_t bytes = 0;
  for (const Roles::Chain& chain : roles.chains) {
    bytes += (chain.states.size() - (chain.source ? 1 : 0)) *
             room_for(bound.bound.fields[chain.states.front()]);
  }
  return bytes;
}

ForwardRun::ForwardRun(const GradientProblem& problem, Arena& arena, const NamedArrays& results,
                       bool are_repeated)
    : problem_{problem} {
  const GradientOptions& options = problem.options;
  std::vector<StencilArgument> arguments = problem.constants;
  for (const auto& [name, prototype] : problem.prototypes) {
    arguments.emplace_back(
        name, arrays_.emplace(name, arena.take(prototype, results, name)).first->second);
  }
  bound_ = std::make_unique<BoundState>(
      *problem.stencil, std::move(arguments),
      BindOptions{.box = options.box, .first_step = options.first_step});
  arena.count(scratch_bytes(*bound_));
  if (options.steps > 1 || !options.feed.empty()) {
    const bool fuses = !are_repeated && options.steps > 1;
    loop_ = std::make_unique<Loop>(*bound_, options.feed,
                                   fuses ? LoopOptions{} : LoopOptions{.plan = LoopPlan{}});
    arena.count(fuses ? spare_bytes(*bound_, problem.roles) : 0);
  }
}

/// Whether the first step writes all of the array `name`, and reads none of it.
bool ForwardRun::is_overwritten(const std::string& name) const {
  const ir::Program& program = problem_.program;
  const std::optional<std::size_t> slot = ir::slot_of(program.fields, name);
  if (!slot) {
    return !ir::slot_of(program.series, name);
  }
  const AnyArrayView& array = bound_->bound.fields[*slot];
  const ir::Field& field = program.fields[*slot];
  return !problem_.roles.is_state(*slot) && rim_of(array, bound_->bound.box).empty() &&
         (field.components == 0 || std::ssize(field.written) == array.shape()[program.rank]);
}

void ForwardRun::start(const ArrayWork& work) {
  has_stepped_ = false;
  for (const auto& [name, array] : arrays_) {
    if (!problem_.is_source(name) && !is_overwritten(name)) {
      if (problem_.first.contains(name)) {
        work.assign(problem_.first.at(name), array);
      } else {
        work.clear(array);
      }
    }
  }
  const auto array_of = [&](std::size_t slot) {
    return arrays_.at(problem_.program.fields[slot].name);
  };
  for (const auto& [source, state] : problem_.roles.rims()) {
    if (problem_.roles.reads_rim_of_source) {
      work.assign(array_of(state), array_of(source));
    }
  }
}

void ForwardRun::advance(StreamRef stream, std::int64_t steps) {
  if (loop_) {
    loop_->advance(stream, steps, {.is_first = !has_stepped_});
  } else {
    bound_->run(stream);
  }
  has_stepped_ = has_stepped_ || steps > 0;
}

void ForwardRun::step_into(const ArrayWork& work, const StateArrays& to) {
  for (const auto& [slot, array] : to) {
    loop_->divert(slot, array);
  }
  advance(work.stream(), 1);
  save(work, to);
}

void ForwardRun::save(const ArrayWork& work, const StateArrays& to) const {
  for (const auto& [slot, array] : to) {
    work.assign(loop_->array(problem_.program.fields[slot].name), array);
  }
}

// The loop knows which rim each of its arrays has, so those stay.
void ForwardRun::load(const ArrayWork& work, const StateArrays& from, std::int64_t step) {
  loop_->restart(work.stream());
  const Binding& binding = bound_->bound;
  const auto in_box = [&](const AnyArrayView& array) {
    return part_of(to_kernel_order(array, binding), binding.box);
  };
  for (const auto& [slot, array] : from) {
    if (!is_empty(binding.box)) {
      work.assign(in_box(array), in_box(loop_->array(problem_.program.fields[slot].name)));
    }
  }
  loop_->set_step(problem_.options.first_step + step);
}

void ForwardRun::finish(const ArrayWork& work, const NamedArrays& results) {
  if (loop_) {
    loop_->settle(work.stream());
  }
  for (const auto& [name, array] : results) {
    work.assign(arrays_.at(name), array);
  }
}

}  // namespace kiln::detail
