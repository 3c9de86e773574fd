#pragma once

#include "planner/timings.hpp"

namespace kiln::planner {

/// What the planner would choose among the plans that have been timed. It needs no GPU.
const Timing& choice_for(const TimedProblem& timed, const detail::CostModel& model);

/// Sums up the speeds of some choices, each given as a share of the best plan's.
struct Summary {
  explicit Summary(const std::vector<double>& shares);

  double mean = 0;  ///< Geometric.
  double worst = 0;
};

}  // namespace kiln::planner
