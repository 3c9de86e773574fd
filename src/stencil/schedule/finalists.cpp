#include "stencil/schedule/finalists.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

/// How many plans are compiled side by side, until one that has been compiled leads.
constexpr std::array<std::size_t, 3> heats{1, 4, 4};

}  // namespace

LoopPlan choose_among(std::vector<Estimate> ranked, const LoopPlanner& planner,
                      const CostModel& model, const Prober& probe) {
  for (const std::size_t count : heats) {
    std::vector<LoopPlan> finalists;
    for (const Estimate& each : ranked) {
      if (each.is_firm || finalists.size() == count) {
        break;
      }
      finalists.push_back(each.plan);
    }
    if (finalists.empty()) {
      break;
    }
    // One that fails keeps its place, so that its first use reports the failure.
    for (std::size_t place = 0; const std::optional<Resources>& resources : probe(finalists)) {
      Estimate& each = ranked[place++];
      each.seconds = planner.time_of_passes(each.plan, model, resources).value_or(no_chance);
      each.is_firm = true;
    }
    std::ranges::stable_sort(ranked, {}, &Estimate::seconds);
  }
  return std::ranges::find_if(ranked, &Estimate::is_firm)->plan;
}

}  // namespace kiln::detail
