#pragma once

#include "planner/timings.hpp"

// All that needs a GPU.
namespace kiln::planner {

/// How many of a problem's passes are timed, beside the plans that take none.
struct Sample {
  std::size_t likeliest = 8;
  std::size_t others = 12;  ///< Drawn at random from the next hundred.
};

/// Times those of the sample that have no time yet.
void gather(TimedProblem& timed, const Sample& sample, StreamRef stream);

/// The untuned plan, and then the tuned one.
std::array<Timing, 2> time_untuned_and_tuned(const Problem& problem, StreamRef stream);

}  // namespace kiln::planner
