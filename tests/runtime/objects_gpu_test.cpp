#include <cuda_runtime_api.h>

#include <cuda/stream_ref>
#include <numeric>

#include "helpers/gpu_test.hpp"

namespace kiln::test {
namespace {

using ::testing::Each;

class ObjectsOnGpu : public GpuTest {
 protected:
  static Module load_kernels() { return load(test_data("runtime.cu")); }
};

TEST_F(ObjectsOnGpu, ADeviceAgreesWithTheRuntime) {
  cudaDeviceProp properties{};
  ASSERT_EQ(cudaGetDeviceProperties(&properties, 0), cudaSuccess);
  EXPECT_EQ(device().name(), properties.name);
  EXPECT_EQ(device().compute_capability(), (10 * properties.major) + properties.minor);
  EXPECT_EQ(device().multiprocessor_count(), properties.multiProcessorCount);
  EXPECT_EQ(device().memory().total, properties.totalGlobalMem);
}

TEST_F(ObjectsOnGpu, AStreamHasItsOptions) {
  const Stream urgent{device(), {.priority = -1, .blocking = true}};
  EXPECT_EQ(urgent.priority(), -1);
  EXPECT_TRUE(urgent.is_blocking());
  EXPECT_FALSE(stream().is_blocking());
  EXPECT_EQ(StreamRef{cuda::stream_ref{urgent.handle()}}, urgent);
}

TEST_F(ObjectsOnGpu, AStreamWaitsForAnother) {
  const Stream other{device()};
  const Buffer value{stream(), std::vector{1}};
  delay(stream());
  fill(stream(), value, 2);
  other.wait(stream());
  EXPECT_THAT(value.to_vector(other), ElementsAre(2));
  EXPECT_TRUE(other.query());
}

TEST_F(ObjectsOnGpu, EventsTimeTheWorkBetweenThem) {
  const Event start{stream(), {.timing = true}};
  delay(stream());
  const Event end{stream(), {.timing = true, .blocking = true}};
  EXPECT_GT((end - start).count(), 49);
  EXPECT_TRUE(end.query());
}

TEST_F(ObjectsOnGpu, CopiesGoInAllThreeDirections) {
  const PinnedBuffer<int> pinned{1000};
  std::iota(pinned.begin(), pinned.end(), 0);
  const Buffer<int> first{stream(), 1000};
  void* foreign = nullptr;
  ASSERT_EQ(cudaMalloc(&foreign, 12), cudaSuccess);
  const DeviceSpan second{static_cast<int*>(foreign), 3};
  std::array<int, 3> host{};

  copy(stream(), pinned, first);
  copy(stream(), first.subspan(500, 3), second);
  copy(stream(), second, host);
  stream().synchronize();
  EXPECT_THAT(host, ElementsAre(500, 501, 502));
  cudaFree(foreign);
}

TEST_F(ObjectsOnGpu, ABufferHasDoneWithItsSourceOnceMade) {
  const PinnedBuffer<int> pinned{1};
  pinned[0] = 1;
  delay(stream());
  const Buffer buffer{stream(), pinned};
  pinned[0] = 2;
  EXPECT_THAT(buffer.to_vector(stream()), ElementsAre(1));
}

TEST_F(ObjectsOnGpu, FillTakesElementsOfAnySize) {
  const auto filled = [&]<class T>(T value) {
    const Buffer<T> buffer{stream(), 1001};
    fill(stream(), buffer, value);
    EXPECT_EQ(buffer.to_vector(stream()), std::vector<T>(1001, value));
  };
  filled('a');
  filled(short{-2});
  filled(1.5F);
  filled(0.1);
  filled(std::array<char, 3>{1, 2, 3});
  filled(std::array{1, 2, 3, 4, 5});
}

TEST_F(ObjectsOnGpu, ReleasedMemoryOutlastsWorkOnOtherStreams) {
  const Stream consumer{device()};
  const PinnedBuffer<int> seen{1 << 16};
  for (const bool exported : {false, true}) {
    {
      const Buffer buffer{stream(), std::vector<int>(seen.size(), 7)};
      consumer.wait(stream());
      delay(consumer);
      copy(consumer, buffer, seen);
      exported ? buffer.mark_exported() : buffer.release_on(consumer);
    }
    fill(stream(), Buffer<int>{stream(), seen.size()}, 8);
    consumer.synchronize();
    EXPECT_THAT(seen, Each(7));
  }
}

TEST_F(ObjectsOnGpu, PinnedMemoryOutlastsACopyFromIt) {
  const Buffer<int> buffer{stream(), 1 << 16};
  {
    const PinnedBuffer<int> pinned{buffer.size()};
    std::ranges::fill(pinned, 7);
    delay(stream());
    copy(stream(), pinned, buffer);
  }
  std::ranges::fill(PinnedBuffer<int>{buffer.size()}, 8);
  EXPECT_THAT(buffer.to_vector(stream()), Each(7));
}

TEST_F(ObjectsOnGpu, EachModuleHasItsOwnVariables) {
  const Module first = load_kernels();
  const Module second{first.code()};
  const Buffer<float> out{stream(), 2};
  copy(stream(), std::array{1.F, 2.F, 3.F, 4.F}, first.variable<float>(stream(), "weights"));
  fill(stream(), second.variable<int>(stream(), "lib::counter"), 7);
  launch(stream(), {}, first.kernel("weigh"), out);
  launch(stream(), {}, second.kernel("weigh"), out.subspan(1));
  EXPECT_THAT(out.to_vector(stream()), ElementsAre(541, 700));
  EXPECT_THAT(Buffer(stream(), first.variable<int>(stream(), "lib::counter")).to_vector(stream()),
              ElementsAre(6));
}

TEST_F(ObjectsOnGpu, AWrongVariableIsRefused) {
  const Module module = load_kernels();
  EXPECT_ERROR(ArgumentError, "its variables are lib::counter, weights",
               module.variable(stream(), "w"));
  EXPECT_ERROR(ArgumentError, "has 4 bytes", module.variable<double>(stream(), "lib::counter"));
}

TEST_F(ObjectsOnGpu, AModuleMayBeDroppedWithLaunchesInFlight) {
  const ObjectCode code = load_kernels().code();
  const Buffer<float> out{stream(), 1};
  {
    const Kernel weigh = Module{code}.kernel("weigh");
    launch(stream(), {}, weigh, out);
    delay(stream());
    launch(stream(), {}, weigh, out);
  }
  const Module successor{code};
  fill(Stream{}, successor.variable<int>(stream(), "lib::counter"), 0);
  EXPECT_THAT(out.to_vector(stream()), ElementsAre(600));
}

TEST_F(ObjectsOnGpu, AKernelHasAttributesAndOccupancy) {
  const Module module = load_kernels();
  const Kernel reverse = module.kernel("reverse");
  EXPECT_EQ(reverse.attribute(device(), KernelAttribute::shared_memory), 4096);
  reverse.set_attribute(device(), KernelAttribute::shared_memory_carveout, 100);
  EXPECT_EQ(reverse.attribute(device(), KernelAttribute::shared_memory_carveout), 100);
  EXPECT_EQ(reverse.occupancy(device(), 256), 1);
  EXPECT_LT(reverse.max_active_blocks(device(), 256, 56 << 10),
            reverse.max_active_blocks(device(), 256));
  EXPECT_LE(module.kernel("bounded").config_for(device(), 1000).block.x, 128);
  EXPECT_EQ(module.kernels().size(), module.code().kernels().size());
}

TEST_F(ObjectsOnGpu, AGraphReplaysAfterAllItsPartsAreDropped) {
  const Buffer total{stream(), std::vector{0.F, 0.F}};
  std::optional<Graph> graph;
  {
    const Kernel saxpy = load_kernels().kernel("saxpy");
    const Buffer outside{stream(), std::vector{1.F, 2.F}};
    const Stream branch{device()};
    graph = Graph::capture(stream(), [&] {
      const Buffer inside{stream(), std::vector{10.F, 20.F}};
      branch.wait(stream());
      launch(branch, {.block = 2, .shared_memory = 50'000}, saxpy, 1, outside, inside, 2);
      stream().wait(branch);
      launch(stream(), {.block = 2}, saxpy, 1, inside, total, 2);
    });
  }
  fill(stream(), Buffer<float>{stream(), 2}, -1);
  EXPECT_THAT(total.to_vector(stream()), ElementsAre(0, 0));
  delay(stream());
  for (int round = 0; round < 3; ++round) {
    graph->launch(stream());
  }
  graph.reset();
  EXPECT_THAT(total.to_vector(stream()), ElementsAre(33, 66));
}

TEST_F(ObjectsOnGpu, WorkJoinsTheRuntimesOwnCapture) {
  const Kernel increment = load_kernels().kernel("increment");
  const Buffer total{stream(), std::vector{0}};
  Buffer<int> dropped{stream(), 1};
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  ASSERT_EQ(cudaStreamBeginCapture(stream().handle(), cudaStreamCaptureModeGlobal), cudaSuccess);
  {
    const Buffer<int> scratch{stream(), total};
    dropped = {};
    launch(stream(), {}, increment, scratch);
    copy(stream(), scratch, total);
  }
  ASSERT_EQ(cudaStreamEndCapture(stream().handle(), &graph), cudaSuccess);
  ASSERT_EQ(cudaGraphInstantiate(&executable, graph), cudaSuccess);
  cudaGraphLaunch(executable, stream().handle());
  cudaGraphLaunch(executable, stream().handle());
  EXPECT_THAT(Buffer(stream(), total).to_vector(stream()), ElementsAre(2));
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}

TEST_F(ObjectsOnGpu, DroppingThingsLeavesTheRuntimesCaptureWhole) {
  const Stream blocking{device(), {.blocking = true}};
  const Buffer count{blocking, std::vector{0}};
  const Kernel increment = load_kernels().kernel("increment");
  Buffer<int> of_legacy{StreamRef::legacy(device()), 1};
  std::optional<Graph> own =
      Graph::capture(stream(), [&] { launch(stream(), {}, increment, count); });
  ASSERT_EQ(cudaStreamBeginCapture(blocking.handle(), cudaStreamCaptureModeGlobal), cudaSuccess);
  of_legacy = {};
  own.reset();
  launch(blocking, {}, increment, count);
  cudaGraph_t graph = nullptr;
  EXPECT_EQ(cudaStreamEndCapture(blocking.handle(), &graph), cudaSuccess);
  cudaGraphDestroy(graph);
}

TEST_F(ObjectsOnGpu, StaticObjectsAreSafeAtExit) {
  const Outcome outcome = run("kiln_exit_check");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.output, "1\n");
  EXPECT_EQ(outcome.errors, "");
}

}  // namespace
}  // namespace kiln::test
