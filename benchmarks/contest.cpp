#include "contest.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <kiln/kiln.hpp>
#include <numeric>
#include <random>

namespace kiln::bench {
namespace {

/// Prints a row for each contender. `--benchmark_out=FILE` gives the same figures as JSON.
class TableReporter : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& context) override {
    const ToolkitComponent nvrtc = toolkit_info().nvrtc;
    fmt::print("Kiln {}, NVRTC {}.{}, {}, {} cores. Medians, and their ratio to the first row.\n",
               version(), nvrtc.version_major, nvrtc.version_minor,
               Device::count() > 0 ? Device{0}.name() : "no GPU", context.cpu_info.num_cpus);
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      fmt::print("\n{}: {}\n", run.run_name.function_name,
                 run.counters.empty() ? "skipped" : run.report_label);
      for (const auto& [name, counter] : run.counters) {
        fmt::print("  {:<66}{:>12.5g}{:>10.4g}\n", name.substr(2), counter.value,
                   counter.value / run.counters.begin()->second.value);
      }
      std::fflush(stdout);
    }
  }
};

}  // namespace

void compare(benchmark::State& state, const std::string& unit,
             const std::vector<Contender>& contenders) {
  for (const Contender& contender : contenders) {
    if (state.max_iterations > 1) {  // A single sample is long enough to need no warming up.
      contender.sample();
    }
  }
  std::vector<std::vector<double>> samples(contenders.size());
  std::vector<std::size_t> order(contenders.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random{1};
  while (state.KeepRunning()) {
    std::ranges::shuffle(order, random);
    for (const std::size_t index : order) {
      samples[index].push_back(contenders[index].sample());
    }
  }
  for (std::size_t index = 0; index < contenders.size(); ++index) {
    std::ranges::sort(samples[index]);
    state.counters[fmt::format("{} {}", index, contenders[index].name)] =
        samples[index][samples[index].size() / 2];
  }
  state.SetLabel(unit);
}

bool has_gpu(benchmark::State& state) {
  if (Device::count() == 0) {
    state.SkipWithError("needs a GPU");
  }
  return Device::count() > 0;
}

}  // namespace kiln::bench

int main(int count, char** arguments) {
  benchmark::Initialize(&count, arguments);
  if (benchmark::ReportUnrecognizedArguments(count, arguments)) {
    return 2;
  }
  kiln::set_default_cache(kiln::Cache::none());  // Leaves the user's alone.
  kiln::bench::TableReporter table;
  benchmark::RunSpecifiedBenchmarks(&table);
  benchmark::Shutdown();
}
