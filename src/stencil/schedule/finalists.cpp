#include "stencil/schedule/finalists.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

/// How many plans are compiled side by side in each attempt, until a final estimate leads.
constexpr std::array<std::size_t, 3> compile_counts{1, 4, 4};

}  // namespace

LoopPlan choose_among(std::vector<Estimate> ranked, const LoopPlanner& planner,
                      const CostModel& model, const PassCompiler& compiler) {
  for (const std::size_t count : compile_counts) {
    std::vector<LoopPlan> finalists;
    for (const Estimate& each : ranked) {
      if (each.is_final || finalists.size() == count) {
        break;
      }
      finalists.push_back(each.plan);
    }
    if (finalists.empty()) {
      break;
    }
    // A plan that fails to compile keeps its place, so that its first use reports the failure.
    for (std::size_t place = 0; const std::optional<Resources>& resources : compiler(finalists)) {
      Estimate& each = ranked[place++];
      each.seconds = planner.time_of_passes(each.plan, model, resources).value_or(infinite_time);
      each.is_final = true;
    }
    std::ranges::stable_sort(ranked, {}, &Estimate::seconds);
  }
  return std::ranges::find_if(ranked, &Estimate::is_final)->plan;
}

}  // namespace kiln::detail
