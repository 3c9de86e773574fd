#include "stencil/schedule/loop_planner.hpp"

#include <algorithm>

#include "stencil/schedule/plans.hpp"

namespace kiln::detail {
namespace {

std::string why_too_large(const CostModel& model, std::size_t bytes) {
  return bytes > model.hardware.shared_memory
             ? fmt::format("it needs {} bytes of shared memory, and the device has {}", bytes,
                           model.hardware.shared_memory)
             : "";
}

}  // namespace

LoopPlanner::LoopPlanner(const ir::Program& program, const Binding& binding, const Layouts& layouts,
                         const Roles& roles, const Pins& pins, const std::string& why_no_spares,
                         StepFinder find_step)
    : program_{program},
      find_step_{std::move(find_step)},
      tables_{program, roles, layouts},
      fusion_{fuse_steps(prepare_for_chip(tables_.program, binding, pins), binding, layouts, roles,
                         {!pins.has_placement(Placement::on_chip)})} {
  if (pins.has_placement(Placement::stored)) {
    fusion_.why_not = "an intermediate is placed in an array";
  } else if (!tables_.why_not.empty()) {
    fusion_.why_not = tables_.why_not;
  } else if (!why_no_spares.empty()) {
    fusion_.why_not = why_no_spares;
  }
  if (fusion_.why_not.empty() && !fusion_.reloaded.empty()) {
    carrying_ = fuse_steps(prepare_for_chip(tables_.program, binding, pins), binding, layouts,
                           roles, {.carries_coefficients = true});
  }
}

MarchShape LoopPlanner::shape_of(const LoopPlan& plan, const CostModel& model,
                                 bool is_for_costs) const {
  const MarchSetting setting{is_for_costs, model.hardware.shared_memory};
  if (carrying_) {
    const MarchShape carrying{*carrying_, plan, setting};
    if (why_not_on(model, carrying).empty()) {
      return carrying;
    }
  }
  return {fusion_, plan, setting};
}

std::shared_ptr<const Schedule> LoopPlanner::step_by(const std::optional<LoopPlan>& plan,
                                                     std::string& why_not) const {
  try {
    return find_step_(plan);
  } catch (const PlanError& error) {
    why_not = error.why_not();
    return nullptr;
  }
}

std::optional<double> LoopPlanner::time_of_passes(const LoopPlan& plan, const CostModel& model,
                                                  const std::optional<Resources>& resources) const {
  return why_no_passes(plan, model).empty()
             ? model.by_passes(shape_of(plan, model, true), resources)
             : std::nullopt;
}

std::optional<double> LoopPlanner::time_of_steps(const LoopPlan& plan,
                                                 const CostModel& model) const {
  std::string ignored;
  const auto step = step_by(uses_passes(plan) ? plan : LoopPlan{}, ignored);
  return !step                              ? std::nullopt
         : plan.method == LoopMethod::graph ? model.by_graph(*step, fusion_.binding)
                                            : model.by_groups(*step, fusion_.binding);
}

std::string LoopPlanner::why_no_passes(const LoopPlan& plan, const CostModel& model) const {
  return why_not_on(model, shape_of(plan, model));
}

std::vector<Estimate> LoopPlanner::rank(const CostModel& model) const {
  std::vector<Estimate> ranked;
  for (const LoopPlan& plan : {LoopPlan{}, LoopPlan{LoopMethod::graph}}) {
    if (const std::optional<double> time = time_of_steps(plan, model)) {
      ranked.push_back({plan, *time, true});
    }
  }
  const bool has_stages = fusion_.why_not.empty() && fusion_.program.has_stages();
  std::string ignored;
  const auto step = program_.has_stages() && (has_stages || !fusion_.why_not.empty())
                        ? step_by({}, ignored)
                        : nullptr;
  const bool has_groups = step && uses_passes(step->plan) && !takes_passes(step->plan, model);
  if (has_groups) {
    const std::optional<double> time =
        model.by_groups(*step, fusion_.binding, uncompiled_march_penalty);
    ranked.push_back({step->plan, time.value_or(infinite_time), true});
  }
  const bool saves_launches = has_stages || tables_.is_used();
  for (const LoopPlan& plan : fusion_.why_not.empty()
                                  ? pass_plans(program_, saves_launches ? 1 : 2, 64)
                                  : std::vector<LoopPlan>{}) {
    // A step of one launch gains too little from two steps on a resident tile.
    const bool is_too_shallow =
        !saves_launches && plan.method == LoopMethod::resident && plan.depth < 4;
    if (const std::optional<double> time = is_too_shallow || (has_groups && plan == step->plan)
                                               ? std::nullopt
                                               : time_of_passes(plan, model)) {
      ranked.push_back({plan, *time, false});
    }
  }
  std::ranges::stable_sort(ranked, {}, &Estimate::seconds);
  return ranked;
}

LoopPlan LoopPlanner::with_tiling(const LoopPlan& plan, const CostModel& model) const {
  return std::ranges::min(with_tilings(plan, program_), {}, [&](const LoopPlan& each) {
    return std::pair{time_of_passes(each, model).value_or(infinite_time),
                     !why_unusable(each, model).empty()};
  });
}

bool LoopPlanner::takes_passes(const LoopPlan& plan, const CostModel& model) const {
  std::string ignored;
  const auto step = uses_passes(plan) && plan.depth == 1 ? step_by(plan, ignored) : nullptr;
  if (!step) {
    return uses_passes(plan);
  }
  const std::optional<double> by_passes = time_of_passes(plan, model);
  const std::optional<double> by_groups = model.by_groups(*step, fusion_.binding);
  return why_no_passes(plan, model).empty() &&
         (!by_groups || (by_passes && *by_passes <= *by_groups));
}

std::string LoopPlanner::why_unusable(const LoopPlan& plan, const CostModel& model) const {
  if (takes_passes(plan, model)) {
    return why_no_passes(plan, model);
  }
  std::string why_not;
  const auto step = step_by(uses_passes(plan) ? plan : LoopPlan{}, why_not);
  // A sweep that does not fit falls back by itself.
  return step && uses_passes(plan) ? why_not_on(model, *step) : why_not;
}

std::string why_not_on(const CostModel& model, const MarchShape& shape) {
  return shape.why_not.empty() ? why_too_large(model, shape.shared_memory) : shape.why_not;
}

std::string why_not_on(const CostModel& model, const Schedule& schedule) {
  for (const Group& group : schedule.groups) {
    std::string why_not = group.march ? why_not_on(model, {*group.march, schedule.plan})
                                      : why_too_large(model, group.rings.shared_memory);
    if (!why_not.empty()) {
      return why_not;
    }
  }
  return {};
}

}  // namespace kiln::detail
