#include "stencil/run/plan_study.hpp"

#include "stencil/run/device_model.hpp"
#include "stencil/run/loop.hpp"
#include "stencil/schedule/thread_work.hpp"
#include "support/access.hpp"

namespace kiln::detail {

CostModel PlanStudy::model_of(Device device) { return detail::model_of(device); }

void PlanStudy::store_weights(Device device, const Weights& weights) {
  detail::store_weights(device, weights);
}

PlanStudy::PlanStudy(BoundStencil step, const Feed& feed)
    : step_{std::move(step)},
      loop_{std::make_shared<Loop>(*Access::state(step_), feed, LoopOptions{})} {}

std::vector<Estimate> PlanStudy::rank(const CostModel& model) const {
  return loop_->planner().rank(model);
}

LoopPlan PlanStudy::choose(std::vector<Estimate> ranked, const CostModel& model,
                           const PassCompiler& compiler) const {
  return choose_among(std::move(ranked), loop_->planner(), model, compiler);
}

std::optional<double> PlanStudy::seconds(const LoopPlan& plan, const CostModel& model,
                                         const std::optional<Resources>& resources) const {
  return resources ? loop_->planner().time_of_passes(plan, model, resources)
                   : loop_->planner().time_of_steps(plan, model);
}

std::optional<double> PlanStudy::uncompiled_seconds(const LoopPlan& plan,
                                                    const CostModel& model) const {
  return loop_->planner().time_of_passes(plan, model);
}

PlanStudy::Registers PlanStudy::registers(const LoopPlan& plan, const CostModel& model) const {
  const MarchShape shape = loop_->planner().shape_of(plan, model, true);
  return {ThreadWork{shape, model.weights}.registers, register_limit(shape)};
}

std::vector<std::optional<Resources>> PlanStudy::compile(const std::vector<LoopPlan>& plans,
                                                         Device device) const {
  return loop_->compile_passes(plans, device);
}

}  // namespace kiln::detail
