#include "planner/judge.hpp"

#include <algorithm>
#include <cmath>

namespace kiln::planner {

const Timing& choice_for(const TimedProblem& timed, const detail::CostModel& model) {
  const Instance instance{timed.problem};
  const detail::PlanStudy study{instance.step(), instance.feed()};
  std::vector<detail::Estimate> ranked = study.rank(model);
  std::erase_if(ranked,
                [&](const detail::Estimate& each) { return timed.find(each.plan) == nullptr; });
  if (ranked.empty()) {
    throw std::runtime_error{"no plan of " + to_string(timed.problem) + " has been timed"};
  }
  return *timed.find(study.choose(ranked, model, [&](const std::vector<LoopPlan>& plans) {
    std::vector<std::optional<Resources>> resources(plans.size());
    std::ranges::transform(plans, resources.begin(),
                           [&](const LoopPlan& plan) { return timed.find(plan)->resources; });
    return resources;
  }));
}

Summary::Summary(const std::vector<double>& shares) {
  for (const double share : shares) {
    mean += std::log(share) / static_cast<double>(shares.size());
  }
  mean = std::exp(mean);
  worst = shares.empty() ? 1 : std::ranges::min(shares);
}

}  // namespace kiln::planner
