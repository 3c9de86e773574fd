#include <kiln/kiln.h>

#include "contest.hpp"
#include "saxpy.hpp"

namespace kiln::bench {
namespace {

void launch_cost(benchmark::State& state) {
  if (!has_gpu(state)) {
    return;
  }
  const Saxpy saxpy;
  CUfunction function = saxpy.function();
  auto* const driver = from_driver<decltype(cuLaunchKernel)>("cuLaunchKernel");
  auto* const is_capturing = from_driver<decltype(cuStreamIsCapturing)>("cuStreamIsCapturing");
  auto* const get_id = from_driver<decltype(cuCtxGetId)>("cuCtxGetId");
  CUcontext context = saxpy.stream.context();
  const ArgumentList list = saxpy.argument_list();

  const auto saved = saxpy.kernel.module().code().serialize();
  kiln_code* code = nullptr;
  kiln_kernel* c_kernel = nullptr;
  kiln_code_from_bytes(saved.data(), saved.size(), &code);
  kiln_code_kernel(code, "saxpy", &c_kernel);

  const auto contender = [&](const char* name, auto once) {
    saxpy.check_result(1, once);
    return saxpy.host_cost(name, once);
  };
  compare(state, "host nanoseconds for a launch with four arguments",
          {contender("cuLaunchKernel", [&] { saxpy.launch_bare(driver, function); }),
           contender("kiln::launch", [&] { saxpy.launch_checked(); }),
           contender("kiln::launch with an ArgumentList",
                     [&] { launch(saxpy.stream, {.block = Saxpy::count}, saxpy.kernel, list); }),
           contender("kiln::launch on a bare cudaStream_t",
                     [&] {
                       launch(saxpy.stream.handle(), {.block = Saxpy::count}, saxpy.kernel, 2.0F,
                              saxpy.x, saxpy.y, Saxpy::count);
                     }),
           contender("kiln_launch, of the C API",
                     [&] {
                       const kiln_launch_config config{
                           sizeof config, {1}, {Saxpy::count}, {}, 0, 0};
                       const std::array arguments{
                           kiln_real(2), kiln_const_array(saxpy.x.data(), KILN_FLOAT32),
                           kiln_array(saxpy.y.data(), KILN_FLOAT32), kiln_int(Saxpy::count)};
                       kiln_launch(saxpy.stream.handle(), &config, c_kernel, arguments.data(),
                                   arguments.size());
                     }),
           contender("cuLaunchKernel, after asking of captures and resets",
                     [&] {
                       CUstreamCaptureStatus status{};
                       unsigned long long id = 0;
                       get_id(context, &id);
                       is_capturing(saxpy.stream.handle(), &status);
                       saxpy.launch_bare(driver, function);
                     }),
           contender("cuLaunchKernel again, to show the noise",
                     [&] { saxpy.launch_bare(driver, function); })});
  kiln_kernel_release(c_kernel);
  kiln_code_release(code);
}

void graph_replay(benchmark::State& state) {
  if (!has_gpu(state)) {
    return;
  }
  constexpr int kernels = 100;
  constexpr int repeats = 20;
  const Saxpy saxpy;
  const auto contender = [&](const std::string& name, auto hundred) {
    return Contender{name, [&saxpy, hundred] {
                       return time_in<std::nano>([&] {
                                for (int round = 0; round < repeats; ++round) {
                                  hundred();
                                }
                                saxpy.stream.synchronize();
                              }) /
                              (repeats * kernels);
                     }};
  };
  std::vector<Contender> contenders;
  const auto add = [&](const std::string& name, const Kernel& kernel, bool dependent, int count) {
    const auto singly = [=, &saxpy] {
      for (int round = 0; round < kernels; ++round) {
        launch(saxpy.stream, {.block = Saxpy::count, .dependent = dependent}, kernel, 2.0F, saxpy.x,
               saxpy.y, count);
      }
    };
    const auto replayed = [&saxpy, graph = Graph::capture(saxpy.stream, singly)] {
      graph.launch(saxpy.stream);
    };
    saxpy.check_result(count > 0 ? kernels : 0, replayed);
    contenders.push_back(contender(name + ", in a graph of 100", replayed));
    contenders.push_back(contender(name + ", launched singly", singly));
  };
  add("no elements", saxpy.kernel, false, 0);
  add("32 elements", saxpy.kernel, false, Saxpy::count);
  if (saxpy.stream.device().compute_capability() >= 90) {
    const Kernel kernel = Program{benchmark_kernels().at("dependent_saxpy.cu")}.kernel("saxpy");
    add("dependent, no elements", kernel, true, 0);
    add("dependent, 32 elements", kernel, true, Saxpy::count);
  }
  compare(state, "nanoseconds for saxpy to complete", contenders);
}

// Once a process has launched on a second stream, each node of any graph takes longer.
BENCHMARK(graph_replay)->Name("graph_replay/one_stream")->Iterations(51);
BENCHMARK(launch_cost)->Iterations(1001);
BENCHMARK(graph_replay)->Name("graph_replay/after_other_streams")->Iterations(51);

}  // namespace
}  // namespace kiln::bench
