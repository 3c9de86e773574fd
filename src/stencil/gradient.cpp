#include "kiln/gradient.hpp"

#include <bit>

#include "runtime/overlap.hpp"
#include "runtime/workspace.hpp"
#include "stencil/gradient/backward_run.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"

namespace kiln {

using namespace detail;

/// The implementation of `Gradient`: a problem, and the checkpoint plan that fits it into its
/// memory.
struct detail::GradientState {
  GradientState(const Stencil& stencil, const std::vector<StencilArgument>& arguments,
                const GradientOptions& options)
      : problem{Access::state(stencil).owner(), arguments, options} {
    // Runs on arenas that only count bytes tell how much memory the real runs will take.
    Arena backward;
    const std::size_t record = problem.by.empty() ? 0 : measure_backward(backward);
    repeats_steps = record > 0;
    Arena forward;
    const ForwardRun run{problem, forward, {}, repeats_steps};
    bytes = least_bytes = std::max(forward.bytes(), backward.bytes());
    if (least_bytes > options.memory.value_or(least_bytes)) {
      fail("{}: the memory is {} bytes, but the least that would do is {}", problem.program.file,
           options.memory.value_or(0), least_bytes);
    }
    if (repeats_steps) {
      const std::size_t checkpoint = checkpoint_size(problem);
      const std::size_t fixed = least_bytes - record;
      plan =
          plan_checkpoints(options.steps, {checkpoint, record},
                           options.memory ? std::optional{*options.memory - fixed} : std::nullopt);
      checkpoint_bytes = static_cast<std::size_t>(plan.kept()) * checkpoint;
      bytes = fixed + checkpoint_bytes + (static_cast<std::size_t>(plan.spares) * checkpoint) +
              (static_cast<std::size_t>(plan.block) * record);
    }
  }

  /// Sets up a backward run with every seed and every gradient, and returns the size of a record.
  std::size_t measure_backward(Arena& arena) {
    Arena elsewhere{std::nullopt, 2};
    std::vector<StencilArgument> seeds;
    seeds.reserve(problem.of.size());
    for (const std::string& name : problem.of) {
      seeds.emplace_back(name, elsewhere.take(problem.prototypes.at(name)));
    }
    NamedArrays gradients;
    for (const std::string& name : problem.by) {
      // Gradients in float16 cannot be used in place, so the arena counts an array for each.
      gradients.emplace(
          name, elsewhere.take(prototype_for({TypeKind::floating, 2}, problem.shape_of(name))));
    }
    const BackwardRun run{problem, arena, seeds, gradients};
    adjoint = run.texts();
    return run.record_size();
  }

  const GradientProblem problem;
  bool repeats_steps = false;
  CheckpointPlan plan;
  std::size_t bytes = 0;
  std::size_t least_bytes = 0;
  std::size_t checkpoint_bytes = 0;
  std::string adjoint;
  LongMutex mutex;
  std::optional<Workspace> checkpoints;  ///< Of the last forward run, if it was given none.
};

namespace {

void require_array(const GradientProblem& problem, std::string_view what, const std::string& name,
                   const AnyArrayView& array, bool must_float) {
  const Type& element = array.element();
  const bool is_floating = !is_complex(element) && element.size >= 2 &&
                           (element.kind == TypeKind::floating || element.kind == TypeKind::bfloat);
  const bool is_aligned = array.address() != nullptr && element.size > 0 &&
                          std::bit_cast<std::size_t>(array.address()) % element.size == 0;
  if (array.shape() != problem.shape_of(name) || (must_float && !is_floating) ||
      !(is_aligned || array.empty())) {
    fail("{}: the {} {} must be an aligned {}array of the shape {}, but is {} {} at {}",
         problem.program.file, what, name, must_float ? "floating " : "",
         to_string(problem.shape_of(name)), to_string(array.shape()), to_string(element),
         array.address());
  }
}

/// What is written must share no memory with anything else of the call.
void require_own_memory(const GradientProblem& problem, std::string_view what,
                        const NamedArrays& written, std::vector<StencilArgument> others) {
  others.insert(others.end(), problem.constants.begin(), problem.constants.end());
  for (const auto& [name, array] : problem.first) {
    others.emplace_back(name, array);
  }
  for (const auto& [name, array] : written) {
    if (array.is_read_only() || may_overlap_itself(array)) {
      fail("{}: the {} {} is read-only, or its cells share elements", problem.program.file, what,
           name);
    }
    for (const StencilArgument& other : others) {
      const AnyArrayView* const view = std::get_if<AnyArrayView>(&other.value);
      if (view != nullptr && may_overlap(array, *view)) {
        fail("{}: the {} {} overlaps an array of {}, but needs one of its own",
             problem.program.file, what, name, other.name);
      }
    }
    others.emplace_back(name, array);
  }
}

void require_room(const GradientState& state, DeviceSpan<const std::byte> checkpoints) {
  if (checkpoints.size() < state.checkpoint_bytes ||
      std::bit_cast<std::size_t>(checkpoints.data()) % 16 != 0) {
    fail("{}: the checkpoints need {} bytes that are aligned to 16, but were given {} at {}",
         state.problem.program.file, state.checkpoint_bytes, checkpoints.size(),
         static_cast<const void*>(checkpoints.data()));
  }
}

void check_seeds(const GradientProblem& problem, const std::vector<StencilArgument>& seeds) {
  for (const StencilArgument& seed : seeds) {
    const AnyArrayView* const array = std::get_if<AnyArrayView>(&seed.value);
    if (!problem.of.contains(seed.name) ||
        std::ranges::count(seeds, seed.name, &StencilArgument::name) > 1) {
      fail("{}: {} has two seeds, or is none of the floating results that the option `of` allows",
           problem.program.file, seed.name);
    }
    if (array != nullptr) {
      require_array(problem, "seed of", seed.name, *array, true);
    } else if (!problem.shape_of(seed.name).empty()) {
      fail("{}: the seed of {} is a number, but must be an array of the shape {}",
           problem.program.file, seed.name, to_string(problem.shape_of(seed.name)));
    }
  }
}

}  // namespace

Gradient::Gradient(const Stencil& stencil, const std::vector<StencilArgument>& arguments,
                   const GradientOptions& options)
    : state_{std::make_shared<GradientState>(stencil, arguments, options)} {}

NamedArrays Gradient::results() const {
  NamedArrays prototypes = state_->problem.prototypes;
  std::erase_if(prototypes,
                [&](const auto& each) { return state_->problem.is_source(each.first); });
  return prototypes;
}

void Gradient::forward(StreamRef stream, const NamedArrays& results,
                       DeviceSpan<std::byte> checkpoints) const {
  GradientState& state = *state_;
  const GradientProblem& problem = state.problem;
  for (const auto& [name, array] : results) {
    if (!problem.prototypes.contains(name) || problem.is_source(name)) {
      fail("{}: {} is no result{}", problem.program.file, name,
           problem.is_source(name) ? ", as it only feeds a state" : "");
    }
    require_array(problem, "result", name, array, false);
  }
  require_own_memory(problem, "result", results, {});
  const std::scoped_lock lock{state.mutex};
  state.checkpoints.reset();
  try {
    if (checkpoints.data() == nullptr && state.checkpoint_bytes > 0) {
      const Workspace& own =
          state.checkpoints.emplace(stream, state.checkpoint_bytes / sizeof(double));
      checkpoints = {reinterpret_cast<std::byte*>(own.data()), own.bytes()};
    }
    require_room(state, checkpoints);
    const ArrayWork work{*problem.stencil, stream};
    Arena arena{stream};
    ForwardRun run{problem, arena, results, state.repeats_steps};
    run.start(work);
    const std::int64_t segment = state.plan.block * state.plan.segment;
    for (std::int64_t number = 1; number <= state.plan.kept(); ++number) {
      run.advance(stream, segment);
      run.save(work, kept_checkpoint(problem, checkpoints.data(), number));
    }
    run.advance(stream, problem.options.steps - (state.plan.kept() * segment));
    run.finish(work, results);
  } catch (...) {
    state.checkpoints.reset();
    throw;
  }
  if (state.checkpoints) {
    state.checkpoints->note_use(stream);
  }
}

void Gradient::backward(StreamRef stream, const std::vector<StencilArgument>& seeds,
                        const NamedArrays& gradients,
                        DeviceSpan<const std::byte> checkpoints) const {
  GradientState& state = *state_;
  const GradientProblem& problem = state.problem;
  check_seeds(problem, seeds);
  for (const auto& [name, array] : gradients) {
    if (!problem.by.contains(name)) {
      fail("{}: a gradient by {} is asked for, but the option `by` lacks it", problem.program.file,
           name);
    }
    require_array(problem, "gradient by", name, array, true);
  }
  require_own_memory(problem, "gradient by", gradients, seeds);
  const std::scoped_lock lock{state.mutex};
  if (checkpoints.data() == nullptr && state.checkpoint_bytes > 0) {
    if (!state.checkpoints) {
      fail("{}: backward needs the checkpoints of a forward run", problem.program.file);
    }
    state.checkpoints->require_usable();
    checkpoints = {reinterpret_cast<std::byte*>(state.checkpoints->data()), state.checkpoint_bytes};
  }
  require_room(state, checkpoints);
  if (!gradients.empty()) {
    Arena arena{stream};
    BackwardRun{problem, arena, seeds, gradients}.run({*problem.stencil, stream}, state.plan,
                                                      checkpoints.data());
  }
  if (state.checkpoints) {
    state.checkpoints->note_use(stream);
  }
}

std::size_t Gradient::bytes() const noexcept { return state_->bytes; }

std::size_t Gradient::least_bytes() const noexcept { return state_->least_bytes; }

std::size_t Gradient::checkpoint_bytes() const noexcept { return state_->checkpoint_bytes; }

std::string Gradient::adjoint() const { return state_->adjoint; }

}  // namespace kiln
