// Kiln's own share of a launch, over a driver that does nothing.

#include "contest.hpp"
#include "fake_driver/fake_driver.hpp"
#include "saxpy.hpp"

namespace kiln::bench {
namespace {

void launch_overhead(benchmark::State& state) {
  const Saxpy saxpy;
  const ArgumentList list = saxpy.argument_list();
  auto* const driver =
      reinterpret_cast<decltype(cuLaunchKernel)*>(fake::function("cuLaunchKernel"));
  fake::record().ignore_launches = true;

  const auto contender = [](const char* name, auto once) {
    return Contender{name, [once] {
                       constexpr int batch = 10'000;
                       return time_in<std::nano>([&] {
                                for (int round = 0; round < batch; ++round) {
                                  once();
                                }
                              }) /
                              batch;
                     }};
  };
  compare(state, "nanoseconds for a launch with four arguments, on a driver that does nothing",
          {contender("cuLaunchKernel", [&] { saxpy.launch_bare(driver, nullptr); }),
           contender("kiln::launch", [&] { saxpy.launch_checked(); }),
           contender("kiln::launch with an ArgumentList",
                     [&] { launch(saxpy.stream, {.block = Saxpy::count}, saxpy.kernel, list); })});
}
BENCHMARK(launch_overhead)->Iterations(501);

}  // namespace
}  // namespace kiln::bench
