// The members of `Loop` that choose its plan, and print it.

#include <algorithm>

#include "stencil/codegen/emit.hpp"
#include "stencil/run/device_model.hpp"
#include "stencil/run/loop.hpp"
#include "stencil/schedule/finalists.hpp"
#include "stencil/schedule/plans.hpp"
#include "support/fail.hpp"
#include "support/log.hpp"
#include "tune/winners.hpp"

namespace kiln::detail {
namespace {

/// Each attempt costs a compile, so after this many failures no further pass is tried.
constexpr std::size_t max_failed_passes = 3;

}  // namespace

const LoopPlan& Loop::plan(Device device) {
  use_device(device);
  if (plan_) {
    return *plan_;
  }
  const CostModel& model = model_of(device);
  const std::optional<LoopPlan> tuned = options_.plan ? std::nullopt : tuned_plan(device);
  const LoopPlan chosen = options_.plan ? planner_.with_tiling(*options_.plan, model)
                          : tuned       ? *tuned
                                        : next_plan(device).value_or(LoopPlan{});
  if (const std::string why_not = planner_.why_unusable(chosen, model); !why_not.empty()) {
    fail("{}: the plan \"{}\" cannot be used: {}", stencil_.options.name, to_string(chosen),
         why_not);
  }
  if (const std::string& why_not = planner_.why_no_fusion(); !options_.plan) {
    log(LogLevel::info, "{} is iterated by the {} plan: {}{}{}", stencil_.options.name,
        tuned ? "tuned" : "planner's", to_string(chosen),
        why_not.empty() ? "" : "; its steps cannot be fused, as ", why_not);
  }
  adopt(chosen, device);
  return plan_.emplace(chosen);
}

std::optional<LoopPlan> Loop::tuned_plan(Device device) const {
  const auto winner = WinnerFile{{}, device, problem()}.load();
  const auto tuned = winner ? to_plan(winner->variant) : std::nullopt;
  return tuned && planner_.why_unusable(*tuned, model_of(device)).empty() ? tuned : std::nullopt;
}

Program Loop::pass_program(const LoopPlan& plan, Device device) const {
  const MarchShape shape = planner_.shape_of(plan, model_of(device));
  return stencil_.compilable(pass_source(shape), shape.fusion.program.values.size(), device);
}

std::vector<std::optional<Resources>> Loop::compile_passes(const std::vector<LoopPlan>& plans,
                                                           Device device) const {
  std::vector<Program> programs;
  std::ranges::transform(plans, std::back_inserter(programs),
                         [&](const LoopPlan& plan) { return pass_program(plan, device); });
  return stencil_.resources(programs, "pass", device);
}

std::optional<LoopPlan> Loop::next_plan(Device device) const {
  std::vector<Estimate> ranked = planner_.rank(model_of(device));
  std::erase_if(ranked, [&](const Estimate& each) {
    return std::ranges::count(failed_, each.plan) > 0 ||
           (failed_.size() >= max_failed_passes && !each.is_final);
  });
  return ranked.empty() ? std::nullopt : std::optional{choose(std::move(ranked), device)};
}

LoopPlan Loop::choose(std::vector<Estimate> ranked, Device device) const {
  return choose_among(
      std::move(ranked), planner_, model_of(device),
      [&](const std::vector<LoopPlan>& plans) { return compile_passes(plans, device); });
}

void Loop::adopt(const LoopPlan& plan, Device device, const std::optional<Kernel>& kernel) {
  plan_ = plan;
  takes_passes_ = planner_.takes_passes(plan, model_of(device));
  pass_.reset();
  tables_.reset();
  if (kernel) {
    pass_.emplace(planner_.shape_of(plan, model_of(device)), *kernel, device);
  }
  // The steps that passes leave are taken as `run` takes them. So are the planner's own groups,
  // which can then fall back.
  const std::optional<LoopPlan> step_plan = takes_passes_        ? bound_.options.plan
                                            : !uses_passes(plan) ? LoopPlan{}
                                            : options_.plan      ? std::optional{plan}
                                                                 : std::nullopt;
  if (std::exchange(step_plan_, step_plan) != step_plan) {
    replays_.clear();
    steps_.clear();
  }
}

std::string Loop::schedule(Device device) {
  const LoopPlan& chosen = plan(device);
  const std::vector<std::string>& intermediates = stencil_.lowered.intermediates;
  if (takes_passes_) {
    return to_string(planner_.shape_of(chosen, model_of(device)), intermediates);
  }
  Schedule own = *step_by(step_plan_);
  own.plan = uses_passes(chosen) ? own.plan : chosen;
  return to_string(own, intermediates);
}

std::string Loop::source(Device device) {
  const LoopPlan& chosen = plan(device);
  std::vector<KernelCode> kernels =
      takes_passes_ ? emit_tables(planner_.tables()) : emit_groups(*step_by(step_plan_));
  if (takes_passes_) {
    kernels.insert(kernels.begin(),
                   emit_march(planner_.shape_of(chosen, model_of(device)), "pass"));
  }
  return whole_source(bound_.plans->program, binding_.batch.size(), std::move(kernels));
}

}  // namespace kiln::detail
