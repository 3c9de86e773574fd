// What it costs to ask for a kernel, or for memory, at each call.

#include <atomic>
#include <barrier>
#include <deque>
#include <thread>

#include "contest.hpp"
#include "saxpy.hpp"

namespace kiln::bench {
namespace {

/// The ways to come by `saxpy` at each launch.
struct Lookups {
  using Way = std::pair<const char*, std::function<Kernel()>>;

  std::vector<Way> from_kept_programs() const {
    return {
        {"a kept Program", [this] { return kept.kernel("saxpy"); }},
        {"a kept Program with three libcu++ includes", [this] { return heavy.kernel("saxpy"); }}};
  }

  std::vector<Way> all() const {
    std::vector<Way> ways = from_kept_programs();
    ways.emplace_back("a new Program", [this] { return Program{source, options}.kernel("saxpy"); });
    ways.emplace_back("Module{program.compile()}",
                      [this] { return Module{kept.compile()}.kernel("saxpy"); });
    return ways;
  }

  std::string source = benchmark_kernels().at("saxpy.cu");
  ProgramOptions options{.cache = Cache{{.max_size = 0, .remote = ""}}};
  Program kept{source, options};
  Program heavy{
      "#include <cuda/std/complex>\n#include <cuda/std/tuple>\n#include <cuda/std/array>\n" +
          source,
      options};
};

void launch_saxpy(const Saxpy& saxpy, const Kernel& kernel) {
  launch(saxpy.stream, {.block = Saxpy::count}, kernel, 2.0F, saxpy.x, saxpy.y, Saxpy::count);
}

void lookup_cost(benchmark::State& state) {
  if (!has_gpu(state)) {
    return;
  }
  const Saxpy saxpy;
  const Lookups lookups;
  auto* const driver = from_driver<decltype(cuLaunchKernel)>("cuLaunchKernel");
  std::vector contenders{saxpy.host_cost(
      "cuLaunchKernel", [&, function = saxpy.function()] { saxpy.launch_bare(driver, function); })};
  for (const auto& [name, find] : lookups.all()) {
    const auto once = [&saxpy, way = find] { launch_saxpy(saxpy, way()); };
    saxpy.check_result(1, once);
    contenders.push_back(saxpy.host_cost(name, once));
  }
  compare(state, "host nanoseconds for a look-up and a launch", contenders);
}

void lookup_on_threads(benchmark::State& state) {
  if (!has_gpu(state)) {
    return;
  }
  constexpr int thread_count = 16;
  constexpr int batch = 200;
  const std::deque<Saxpy> each(thread_count);
  const Lookups lookups;
  const auto together = [&](const char* name, const std::function<void(const Saxpy&)>& once) {
    each.front().check_result(1, [&] { once(each.front()); });
    return Contender{name, [&each, once] {
                       std::barrier gate{thread_count};
                       std::atomic<double> taken{0};
                       const auto work = [&](const Saxpy& saxpy) {
                         saxpy.stream.device().make_current();
                         gate.arrive_and_wait();
                         taken += time_in<std::nano>([&] {
                           for (int round = 0; round < batch; ++round) {
                             once(saxpy);
                           }
                         });
                         saxpy.stream.synchronize();
                       };
                       std::vector<std::jthread> threads;
                       threads.reserve(each.size());
                       for (const Saxpy& saxpy : each) {
                         threads.emplace_back(work, std::cref(saxpy));
                       }
                       threads.clear();
                       return taken / (batch * thread_count);
                     }};
  };
  auto* const driver = from_driver<decltype(cuLaunchKernel)>("cuLaunchKernel");
  std::vector contenders{
      together("cuLaunchKernel", [driver, function = each.front().function()](const Saxpy& saxpy) {
        saxpy.launch_bare(driver, function);
      })};
  for (const auto& [name, find] : lookups.from_kept_programs()) {
    contenders.push_back(
        together(name, [way = find](const Saxpy& saxpy) { launch_saxpy(saxpy, way()); }));
  }
  compare(state, "host nanoseconds for a look-up and a launch, on each of 16 threads", contenders);
}

void lookup_beside_busy_stream(benchmark::State& state) {
  if (!has_gpu(state)) {
    return;
  }
  const Saxpy saxpy;
  const Lookups lookups;
  const Stream busy;
  const Kernel spin = Program{benchmark_kernels().at("spin.cu")}.kernel("spin");
  const auto beside_spin = [&](const char* name, const std::function<void()>& once) {
    saxpy.check_result(1, once);
    return Contender{name, [&, once] {
                       launch(busy, {}, spin, 200'000'000);
                       const double taken = time_in<std::micro>([&] {
                         once();
                         saxpy.stream.synchronize();
                       });
                       busy.synchronize();
                       return taken;
                     }};
  };
  auto* const driver = from_driver<decltype(cuLaunchKernel)>("cuLaunchKernel");
  std::vector contenders{beside_spin(
      "cuLaunchKernel", [&, function = saxpy.function()] { saxpy.launch_bare(driver, function); })};
  for (const auto& [name, find] : lookups.all()) {
    contenders.push_back(beside_spin(name, [&saxpy, way = find] { launch_saxpy(saxpy, way()); }));
  }
  compare(state, "microseconds until a kernel has run, beside a stream that is busy for 200 ms",
          contenders);
}

void allocation_cost(benchmark::State& state) {
  if (!has_gpu(state)) {
    return;
  }
  constexpr std::size_t bytes = std::size_t{256} << 20;
  const Stream stream;
  stream.device().make_current();
  const auto between_synchronisations = [&](const char* name, const std::function<void()>& once) {
    return Contender{name, [&stream, once] {
                       return time_in<std::micro>([&] {
                         once();
                         stream.synchronize();
                       });
                     }};
  };
  auto* const allocate = from_driver<decltype(cuMemAllocAsync)>("cuMemAllocAsync");
  auto* const release = from_driver<decltype(cuMemFreeAsync)>("cuMemFreeAsync");
  compare(state, "microseconds to allocate 256 MiB, drop it and synchronise",
          {between_synchronisations("the driver's default pool",
                                    [&] {
                                      CUdeviceptr address = 0;
                                      allocate(&address, bytes, stream.handle());
                                      release(address, stream.handle());
                                    }),
           between_synchronisations("kiln::Buffer",
                                    [&] { const Buffer<char> buffer{stream, bytes}; })});
}

BENCHMARK(lookup_cost)->Iterations(501);
BENCHMARK(lookup_on_threads)->Iterations(101);
BENCHMARK(lookup_beside_busy_stream)->Iterations(5);
BENCHMARK(allocation_cost)->Iterations(201);

}  // namespace
}  // namespace kiln::bench
