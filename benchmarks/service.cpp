#include <fmt/core.h>
#include <malloc.h>

#include <fstream>
#include <future>
#include <kiln/kiln.hpp>
#include <thread>

#include "contest.hpp"
#include "raw_nvrtc.hpp"
#include "scratch.hpp"

namespace kiln::bench {
namespace {

using Seconds = std::ratio<1>;

double raw_rate(const std::string& file, unsigned compiles_each) {
  const unsigned threads = std::thread::hardware_concurrency();
  return threads * compiles_each / time_in<Seconds>([&] {
           std::vector<std::future<void>> results(threads);
           for (auto& result : results) {
             result = std::async(std::launch::async, [&] {
               for (unsigned round = 0; round < compiles_each; ++round) {
                 time_raw_nvrtc(fresh_program(file, Cache::none()));
               }
             });
           }
           std::ranges::for_each(results, &std::future<void>::get);
         });
}

void run_batch(const CompileService& service, const std::string& file, std::size_t count,
               const Cache& cache) {
  std::vector<Job> batch;
  std::generate_n(std::back_inserter(batch), count, [&] { return fresh_program(file, cache); });
  for (const CodeFuture& future : service.submit(batch)) {
    if (future.get().origin() != CacheOrigin::miss || future.get().kernels().size() != 1) {
      throw std::runtime_error{"a job did not compile its kernel"};
    }
  }
}

/// From no worker and no precompiled header, to every result stored on disk.
double service_rate(const std::string& file) {
  constexpr std::size_t count = 256;
  const Scratch scratch;
  const Cache cache{{.directory = scratch.path}};
  const CompileService service;
  return count / time_in<Seconds>([&] { run_batch(service, file, count, cache); });
}

void service_throughput(benchmark::State& state, const std::string& file, unsigned raw_each) {
  compare(state, "distinct kernels a second",
          {{"raw NVRTC, on a thread for each core", [&] { return raw_rate(file, raw_each); }},
           {"CompileService, a batch of 256", [&] { return service_rate(file); }}});
}
BENCHMARK_CAPTURE(service_throughput, small, "saxpy.cu", 8)->Iterations(3);
BENCHMARK_CAPTURE(service_throughput, cub, "block_sum.cu", 1)->Iterations(1);

double number_after(const std::string& file, std::string_view label) {
  std::ifstream text{file};
  for (std::string word; text >> word && word != label;) {
  }
  double number = 0;
  text >> number;
  return number;
}

/// The mebibytes of `process`'s descendants, with what they share counted once.
double memory_below(const std::string& process) {
  double total = 0;
  for (const auto& entry : std::filesystem::directory_iterator{"/proc"}) {
    if (const std::string id = entry.path().filename();
        id.find_first_not_of("0123456789") == std::string::npos &&
        number_after(entry.path() / "status", "PPid:") == std::stod(process)) {
      total += number_after(entry.path() / "smaps_rollup", "Pss:") / 1024 + memory_below(id);
    }
  }
  return total;
}

// The memory tier would fill up to its cap, so it is given a small one.
void service_memory(benchmark::State& state) {
  const Scratch scratch;
  const Cache cache{{.directory = scratch.path, .max_memory = 1 << 20}};
  const CompileService service;
  const std::string self = std::filesystem::read_symlink("/proc/self");
  for ([[maybe_unused]] const auto iteration : state) {
    for (int jobs = 1000; jobs <= 10'000; jobs += 1000) {
      run_batch(service, "saxpy.cu", 1000, cache);
      if (jobs == 1000 || jobs % 5000 == 0) {
        const auto heap =
            ::mallinfo2();  // Growth could hide in what earlier benchmarks have freed.
        state.counters[fmt::format("0 host's heap, after {:5} jobs", jobs)] =
            static_cast<double>(heap.uordblks + heap.hblkhd) / (1 << 20);
        state.counters[fmt::format("1 workers, after {:5} jobs", jobs)] = memory_below(self);
      }
    }
  }
  state.SetLabel("mebibytes");
}
BENCHMARK(service_memory)->Iterations(1);

}  // namespace
}  // namespace kiln::bench
