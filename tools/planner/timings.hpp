#pragma once

#include "planner/problems.hpp"
#include "stencil/run/plan_study.hpp"

// What has been measured on one GPU. Its file has a line for the device, and then one for each
// problem, which those of its plans follow:
//
//     device 132 1.98e+09 4.2e+12 6.3e+07 2 232448 1 NVIDIA H200     the members of `Hardware`
//     problem star2d5 float ghost 512x640
//     stake 8                           optional: how much a wrong choice counts, by default 1
//     fused 16 8x1 32x4 168 0 2.517     depth, cells, threads, registers, stack, microseconds
//     graph 1 1x1 1x1 0 0 3.102         no registers: it takes no passes
namespace kiln::planner {

struct Timing {
  LoopPlan plan;
  std::optional<Resources> resources;  ///< If it takes passes.
  double seconds;                      ///< Of one step.
};

struct TimedProblem {
  Problem problem;
  std::vector<Timing> timings{};
  double stake = 1;

  /// Null if that plan has not been timed.
  const Timing* find(const LoopPlan& plan) const;
  double best() const;
};

struct Timings {
  std::string device;
  detail::Hardware hardware;
  std::vector<TimedProblem> problems{};
};

/// Both throw `std::runtime_error`.
Timings read_timings(const std::filesystem::path& file);
void write_timings(const Timings& timings, const std::filesystem::path& file);

}  // namespace kiln::planner
