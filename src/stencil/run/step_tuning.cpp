#include "stencil/run/step_tuning.hpp"

#include <algorithm>

#include "stencil/codegen/emit.hpp"
#include "stencil/front/bind_series.hpp"
#include "stencil/run/device_model.hpp"
#include "stencil/run/tuned_steps.hpp"
#include "stencil/schedule/loop_planner.hpp"
#include "stencil/schedule/plans.hpp"
#include "support/fail.hpp"
#include "tune/search.hpp"
#include "tune/winners.hpp"

namespace kiln::detail {
namespace {

/// Of the marches that keep intermediates on the chip.
constexpr std::size_t max_step_marches = 12;

class StepTuner {
 public:
  StepTuner(BoundState& bound, StreamRef stream) : bound_{bound}, stream_{stream} {}

  /// The planner's own choice comes first.
  Candidates candidates() {
    const StepPlans& planned = *bound_.plans;
    for (const Schedule& schedule : planned.schedules) {
      add({.plan = schedule.plan});
    }
    for (const Tiling& tiling : sweep_tilings(planned.program, planned.layouts)) {
      add({.tiling = tiling, .plan = LoopPlan{}});
    }
    for (const LoopPlan& plan : likely_marches()) {
      add({.plan = plan});
    }
    return {variants_, [this](const Variant& variant) { return job_of(variant); },
            [this](const Variant& variant, const auto& code) { return load(variant, code); }, true};
  }

 private:
  std::vector<LoopPlan> likely_marches() const {
    std::multimap<double, LoopPlan> timed;
    for (const LoopPlan& plan : bound_.plans->program.has_stages()
                                    ? pass_plans(bound_.plans->program, 1, 1)
                                    : std::vector<LoopPlan>{}) {
      if (const auto plans =
              with_winner_first(to_variant(Pins{.plan = plan}), *bound_.plans, binding_)) {
        timed.emplace(model_.by_groups(plans->schedules.front(), binding_).value_or(infinite_time),
                      plan);
      }
    }
    std::vector<LoopPlan> plans;
    for (const auto& [time, plan] : timed) {
      if (time < infinite_time && plans.size() < max_step_marches) {
        plans.push_back(plan);
      }
    }
    return plans;
  }

  void add(const Pins& pins) {
    const Variant variant = to_variant(pins);
    const std::shared_ptr<StepPlans> plans = with_winner_first(variant, *bound_.plans, binding_);
    if (plans && why_not_on(model_, plans->schedules.front()).empty() &&
        !plans_.contains(to_string(variant))) {
      plans->schedules.resize(1);  // One that fails must not be timed as its fallback.
      plans_.emplace(to_string(variant), plans);
      variants_.push_back(variant);
    }
  }

  std::optional<Job> job_of(const Variant& variant) const {
    const StepPlans& plans = *plans_.at(to_string(variant));
    return bound_.stencil->compilable(
        assemble_source(plans.program, emit_groups(plans.schedules.front())),
        plans.program.values.size(), stream_.device());
  }

  Runnable load(const Variant& variant, const std::optional<ObjectCode>& code) {
    const std::shared_ptr<StepPlans> plans = plans_.at(to_string(variant));
    if (code) {
      const Module module{*code};
      std::vector<GroupKernels>& kernels = plans->kernels[{0, stream_.device().id()}];
      while (kernels.size() < plans->schedules.front().groups.size()) {
        kernels.push_back(kernels_in(module, plans->schedules.front(), kernels.size()));
      }
    }
    const auto step =
        std::make_shared<Step>(*bound_.stencil, binding_, plans, bound_.spares, bound_.indices);
    return {[this, step](int count) {
      bound_.indices.sort_scattered(stream_);
      for (int turn = 0; turn < count; ++turn) {
        step->run(stream_, {bound_.first_step});
      }
      bound_.indices.note_use(stream_);
      bound_.spares.note_use(stream_);
    }};
  }

  BoundState& bound_;
  StreamRef stream_;
  const Binding& binding_ = bound_.step.binding();
  const CostModel& model_ = model_of(stream_.device());
  std::vector<Variant> variants_;
  std::map<std::string, std::shared_ptr<StepPlans>> plans_;  ///< By variant.
};

std::vector<AnyArrayView> written_arrays(const ir::Program& program, const Binding& binding) {
  std::vector<AnyArrayView> arrays;
  for (std::size_t slot = 0; slot < program.fields.size(); ++slot) {
    if (!program.fields[slot].written.empty()) {
      arrays.push_back(binding.fields[slot]);
    }
  }
  for (std::size_t slot = 0; slot < program.series.size(); ++slot) {
    if (program.series[slot].is_written) {
      arrays.push_back(binding.series[slot]);
    }
  }
  for (double* const result : binding.results) {
    if (result != nullptr) {
      arrays.push_back(ArrayView{result, 1});
    }
  }
  return arrays;
}

}  // namespace

std::vector<Trial> tune_step(BoundState& bound, StreamRef stream, TuneOptions options) {
  const StencilState& stencil = *bound.stencil;
  if (bound.options.tiling || bound.options.plan.value_or(LoopPlan{}) != LoopPlan{}) {
    fail("{} cannot be tuned, as its tiling or its plan is pinned", stencil.options.name);
  }
  require_rows(stencil.program, bound.bound, bound.first_step, 1);
  const Device device = stream.device();
  const WinnerFile file{options.directory, device,
                        step_problem(stencil, *bound.plans, bound.bound)};
  const std::optional<Winner> stored = options.retune ? std::nullopt : file.load();
  std::shared_ptr<StepPlans> tuned =
      stored ? with_winner_first(stored->variant, *bound.plans, bound.bound) : nullptr;
  std::vector<Trial> trials;
  if (!tuned) {
    std::ranges::move(written_arrays(stencil.program, bound.bound),
                      std::back_inserter(options.in_place));
    StepTuner tuner{bound, stream};
    trials = search(stream, tuner.candidates(), options, stencil.options.name);
    file.store({trials.front().variant, trials.front().time.value_or(Milliseconds{})});
    tuned = with_winner_first(trials.front().variant, *bound.plans, bound.bound);
  }
  bound.plans->set_tuned(device, std::move(tuned));
  bound.step.take_tuned_plans(device);
  return trials;
}

}  // namespace kiln::detail
