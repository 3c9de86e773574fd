#pragma once

#include <benchmark/benchmark.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace kiln::bench {

struct Contender {
  std::string name;
  std::function<double()> sample;  ///< Takes one measurement.
};

/// Samples each contender in turn in every iteration, so that drift hits all alike, and reports
/// their medians as counters. The first contender is the baseline.
void compare(benchmark::State& state, const std::string& unit,
             const std::vector<Contender>& contenders);

/// Marks the benchmark as skipped if there is no GPU.
bool has_gpu(benchmark::State& state);

/// The time that `work` takes, as a count of `Unit`s of a second.
template <class Unit, class Work>
double time_in(Work&& work) {
  const auto start = std::chrono::steady_clock::now();
  std::forward<Work>(work)();
  return std::chrono::duration<double, Unit>{std::chrono::steady_clock::now() - start}.count();
}

}  // namespace kiln::bench
