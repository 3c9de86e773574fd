#include <malloc.h>

#include <iostream>

#include "helpers/gpu_test.hpp"

namespace kiln::test {
namespace {

using Faults = GpuTest;
/// It reads the device's free memory, so no other test may run beside it.
using Soak = GpuTest;

TEST_F(Faults, OutOfMemoryIsAnErrorAfterWhichWorkGoesOn) {
  const std::size_t too_much = 2 * device().memory().total;
  EXPECT_ERROR(DriverError, std::to_string(too_much), Buffer<char>(stream(), too_much));
  EXPECT_ERROR(DriverError, "OUT_OF_MEMORY", Buffer<char>(stream(), too_much));
  const Buffer count{stream(), std::vector{1}};
  launch(stream(), {}, load(test_data("runtime.cu")).kernel("increment"), count);
  EXPECT_THAT(count.to_vector(stream()), ElementsAre(2));
}

TEST_F(Faults, ATrapIsExplainedAndEverythingCanStillBeDropped) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto trap = [] {
    try {
      const Stream own;
      const Buffer<int> buffer{own, 1};
      const PinnedBuffer<int> pinned{1};
      const Kernel kernel = load("__global__ void k(int*) { __trap(); }").kernel("k");
      const Graph graph = Graph::capture(own, [&] { launch(own, {}, kernel, buffer); });
      graph.launch(own);
      Event{own}.synchronize();
    } catch (const DriverError& error) {
      std::cerr << "caught: " << error.what();
      std::exit(3);
    }
  };
  EXPECT_EXIT(trap(), ::testing::ExitedWithCode(3), "caught: .*An earlier kernel faulted");
}

TEST_F(Soak, MemoryStaysFlatOver100000LaunchesAnd1000Loads) {
  const ObjectCode code = load(test_data("runtime.cu")).code();
  const Buffer count{stream(), std::vector{0}};
  const auto work = [&](int loads) {
    for (int round = 0; round < loads; ++round) {
      const Stream own;
      const Kernel increment = Module{code}.kernel("increment");
      const Buffer<int> scratch{own, 1 << 18};
      own.wait(stream());
      for (int each = 0; each < 100; ++each) {
        launch(own, {}, increment, count);
      }
      own.synchronize();
    }
    const auto heap = ::mallinfo2();
    return std::pair{static_cast<double>(heap.uordblks + heap.hblkhd),
                     static_cast<double>(device().memory().free)};
  };
  const auto [host_before, device_before] = work(100);
  const auto [host_after, device_after] = work(1000);
  EXPECT_THAT(count.to_vector(stream()), ElementsAre(110'000));
  std::cout << "The host's heap grew by " << host_after - host_before
            << " bytes, and the device's memory by " << device_before - device_after << ".\n";
  EXPECT_NEAR(host_after, host_before, 256 << 10);
  EXPECT_NEAR(device_after, device_before, 4 << 20);
}

}  // namespace
}  // namespace kiln::test
