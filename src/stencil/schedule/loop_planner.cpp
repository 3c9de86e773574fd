#include "stencil/schedule/loop_planner.hpp"

#include <algorithm>

#include "stencil/schedule/plans.hpp"

namespace kiln::detail {

LoopPlanner::LoopPlanner(const ir::Program& program, const Binding& binding, const Layouts& layouts,
                         const Roles& roles, const Pins& pins, const std::string& spares_obstacle,
                         StepFinder find_step)
    : program_{program},
      find_step_{std::move(find_step)},
      tables_{program, roles, layouts},
      fusion_{fuse_steps(prepare_for_chip(tables_.program, binding, pins), binding, layouts, roles,
                         {!pins.places(Placement::on_chip)})} {
  if (pins.places(Placement::stored)) {
    fusion_.obstacle = "an intermediate is placed in an array";
  } else if (!tables_.obstacle.empty()) {
    fusion_.obstacle = tables_.obstacle;
  } else if (!spares_obstacle.empty()) {
    fusion_.obstacle = spares_obstacle;
  }
  if (fusion_.obstacle.empty() && !fusion_.fixed.empty()) {
    carrying_ = fuse_steps(prepare_for_chip(tables_.program, binding, pins), binding, layouts,
                           roles, {.carries_coefficients = true});
  }
}

MarchShape LoopPlanner::shape_of(const LoopPlan& plan, const CostModel& model) const {
  MarchShape reading{fusion_, plan};
  if (!carrying_) {
    return reading;
  }
  const MarchShape carrying{*carrying_, plan};
  const std::optional<double> time =
      obstacle_on(model, carrying).empty() ? model.by_passes(carrying) : std::nullopt;
  // The model is too kind to reads at each stage, as it takes them all to hit the nearest cache.
  constexpr double favour = 1.25;
  return time && *time < favour * model.by_passes(reading).value_or(*time) ? carrying : reading;
}

std::shared_ptr<const Schedule> LoopPlanner::step_by(const std::optional<LoopPlan>& plan,
                                                     std::string& obstacle) const {
  try {
    return find_step_(plan);
  } catch (const PlanError& error) {
    obstacle = error.cause();
    return nullptr;
  }
}

std::optional<double> LoopPlanner::time_of_passes(const LoopPlan& plan,
                                                  const CostModel& model) const {
  const MarchShape shape = shape_of(plan, model);
  return obstacle_on(model, shape).empty() ? model.by_passes({shape.fusion, plan, true})
                                           : std::nullopt;
}

std::string LoopPlanner::obstacle_to_passes(const LoopPlan& plan, const CostModel& model) const {
  return obstacle_on(model, shape_of(plan, model));
}

std::vector<LoopPlan> LoopPlanner::rank(const CostModel& model) const {
  // A pass must promise a clear gain, as the model is only so good.
  constexpr double caution = 1.1;
  const Binding& binding = fusion_.binding;
  std::multimap<double, LoopPlan> timed;
  std::string ignored;
  if (const auto sweeps = step_by(LoopPlan{}, ignored)) {
    timed.emplace(model.by_groups(*sweeps, binding).value_or(0), LoopPlan{});
    if (const std::optional<double> time = model.by_graph(*sweeps, binding)) {
      timed.emplace(*time, LoopPlan{LoopMethod::graph});
    }
  }
  const bool has_stages = fusion_.obstacle.empty() && fusion_.program.has_stages();
  if (const auto step = program_.has_stages() && (has_stages || !fusion_.obstacle.empty())
                            ? step_by({}, ignored)
                            : nullptr;
      step && uses_passes(step->plan)) {
    timed.emplace(
        caution * model.by_groups(*step, binding).value_or(std::numeric_limits<double>::infinity()),
        step->plan);
  }
  const bool saves_launches = has_stages || tables_.is_used();
  for (const LoopPlan& plan : fusion_.obstacle.empty()
                                  ? pass_plans(program_, saves_launches ? 1 : 2, 64)
                                  : std::vector<LoopPlan>{}) {
    // A step of one launch gains too little from two steps on a resident tile.
    const bool is_too_shallow =
        !saves_launches && plan.method == LoopMethod::resident && plan.depth < 4;
    if (const std::optional<double> time =
            is_too_shallow ? std::nullopt : time_of_passes(plan, model)) {
      timed.emplace(caution * *time, plan);
    }
  }
  std::vector<LoopPlan> plans;
  for (const auto& [time, plan] : timed) {
    if (std::ranges::count(plans, plan) == 0) {
      plans.push_back(plan);
    }
  }
  return plans;
}

LoopPlan LoopPlanner::with_tiling(const LoopPlan& plan, const CostModel& model) const {
  constexpr double never = std::numeric_limits<double>::infinity();
  return std::ranges::min(with_tilings(plan, program_), {}, [&](const LoopPlan& each) {
    return std::pair{time_of_passes(each, model).value_or(never),
                     !obstacle_to(each, model).empty()};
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
  return obstacle_to_passes(plan, model).empty() &&
         (!by_groups || (by_passes && *by_passes <= *by_groups));
}

std::string LoopPlanner::obstacle_to(const LoopPlan& plan, const CostModel& model) const {
  if (takes_passes(plan, model)) {
    return obstacle_to_passes(plan, model);
  }
  std::string obstacle;
  const auto step = step_by(uses_passes(plan) ? plan : LoopPlan{}, obstacle);
  return step ? obstacle_on(model, *step) : obstacle;
}

std::string obstacle_on(const CostModel& model, const MarchShape& shape) {
  if (shape.obstacle.empty() && shape.shared_memory > model.shared_memory()) {
    return fmt::format("it needs {} bytes of shared memory, and the device has {}",
                       shape.shared_memory, model.shared_memory());
  }
  return shape.obstacle;
}

std::string obstacle_on(const CostModel& model, const Schedule& schedule) {
  std::string obstacle;
  for (const Group& group : schedule.groups) {
    obstacle = obstacle.empty() && group.march ? obstacle_on(model, {*group.march, schedule.plan})
                                               : obstacle;
  }
  return obstacle;
}

}  // namespace kiln::detail
