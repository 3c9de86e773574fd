#pragma once

#include "planner/timings.hpp"

// Times plans. This is the part of the tool that needs a GPU.
namespace kiln::planner {

/// How many of a problem's passes are timed, beside the plans that take none.
struct Sample {
  std::size_t likeliest = 8;
  std::size_t others = 12;  ///< Drawn at random from the next hundred.
};

/// Times the plans of the sample that `timed` has no time for yet.
void gather(TimedProblem& timed, const Sample& sample, StreamRef stream);

/// The timing of the untuned plan, and then that of the tuned one.
std::array<Timing, 2> time_untuned_and_tuned(const Problem& problem, StreamRef stream);

}  // namespace kiln::planner
