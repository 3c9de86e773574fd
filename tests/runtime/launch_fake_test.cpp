#include <cstdlib>
#include <new>
#include <thread>

#include "helpers/fake_driver_test.hpp"

namespace {
thread_local int allocations = 0;
}

void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(size == 0 ? 1 : size);
}
void* operator new(std::size_t size) {
  void* const memory = operator new(size, std::nothrow);
  return memory != nullptr ? memory : throw std::bad_alloc{};
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace kiln::test {
namespace {

using Launch = FakeDriverTest;

const fake::Launch& last() { return fake::record().launches.back(); }

TEST_F(Launch, GivesTheDriverItsShape) {
  const Stream stream;
  launch(stream, {.grid = {2, 3U, 4L}, .block = {5, 6, 7}, .shared_memory = 8}, kernel("nothing"));
  const CUlaunchConfig& given = last().config;
  EXPECT_EQ(last().symbol, "_Z7nothingv");
  EXPECT_EQ(Dim3(given.gridDimX, given.gridDimY, given.gridDimZ), Dim3(2, 3, 4));
  EXPECT_EQ(Dim3(given.blockDimX, given.blockDimY, given.blockDimZ), Dim3(5, 6, 7));
  EXPECT_EQ(given.sharedMemBytes, 8);
  EXPECT_EQ(given.hStream, stream.handle());
}

TEST_F(Launch, IsOneDriverCallAndAllocatesNothing) {
  const Stream stream;
  const Kernel saxpy = kernel("saxpy");
  const Buffer<float> x{stream, 4};
  ArgumentList list;
  list.add(2.0).add(x).add(x).add(4);
  launch(stream, {}, saxpy, list);
  fake::record().calls.clear();
  launch(stream, {}, saxpy, 2.0, x, x, 4);
  EXPECT_EQ(fake::record().calls.size(), 1);

  fake::record().ignore_launches = true;
  const int before = allocations;
  launch(stream, {}, saxpy, 2.0, x, x, 4);
  launch(stream, {}, saxpy, list);
  EXPECT_EQ(allocations, before);
  EXPECT_EQ(saxpy.info().signature.parameters.size(), std::vector<int>(4).size());
  EXPECT_GT(allocations, before) << "allocations are not being counted";
}

TEST_F(Launch, CountsTheGridInBlocksWithClustersToo) {
  launch(Stream{}, {.grid = 8, .cluster_blocks = 4, .cooperative = true, .dependent = true},
         kernel("nothing"));
  EXPECT_EQ(last().config.gridDimX, 8);
  ASSERT_EQ(last().attributes.size(), 3);
  EXPECT_EQ(last().attributes[0].value.clusterDim.x, 4);
  EXPECT_EQ(last().attributes[1].id, CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
  EXPECT_EQ(last().attributes[2].id, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
}

TEST_F(Launch, DoesNothingForAnEmptyGrid) {
  for (const Dim3 grid : {Dim3{0}, Dim3{4, 0}, Dim3{4, 4, 0}}) {
    launch(Stream{}, {.grid = grid}, kernel("nothing"));
  }
  EXPECT_EQ(fake::record().count("cuLaunchKernel"), 0);
}

TEST_F(Launch, NamesTheAxisAndTheLimit) {
  const auto go = [](const LaunchConfig& config, int device = 0) {
    launch(Stream{Device{device}}, config, kernel("nothing"));
  };
  EXPECT_ERROR(ArgumentError, "nothing: grid.y is 65536, but the limit on Fake GPU 0 is 65535",
               go({.grid = {1, 65536}}));
  EXPECT_ERROR(ArgumentError, "grid.x is 2147483648", go({.grid = 1U << 31}));
  EXPECT_ERROR(ArgumentError, "block.z is 65, but the limit on Fake GPU 0 is 64",
               go({.block = {1, 1, 65}}));
  EXPECT_ERROR(ArgumentError, "block.y is 0", go({.block = {1, 0}}));
  EXPECT_ERROR(ArgumentError, "has 2048 threads, but the limit", go({.block = {64, 32}}));
  EXPECT_ERROR(ArgumentError, "grid.x is 6 blocks, which is no multiple of the 4",
               go({.grid = 6, .cluster_blocks = 4}));
  EXPECT_ERROR(ArgumentError, "clusters need sm_90 or later, but Fake GPU 1 is sm_80",
               go({.grid = 4, .cluster_blocks = 2}, 1));
  EXPECT_ERROR(ArgumentError, "limit on Fake GPU 1 is 166912", go({.shared_memory = 200'000}, 1));
  EXPECT_ERROR(ArgumentError, "is 4294967296 bytes", go({.shared_memory = 1UL << 32}));
}

TEST(Dim3, RefusesWhatDoesNotFit) {
  EXPECT_ERROR(ArgumentError, "along x is 4294967296", Dim3{1L << 32});
  EXPECT_ERROR(ArgumentError, "along z is -1", Dim3(1, 1, -1));
  EXPECT_EQ(Dim3(0xffffffffUL).x, 0xffffffff);
}

TEST_F(Launch, OptsInToSharedMemoryOnceForEachDevice) {
  const Kernel nothing = kernel("nothing");
  for (const int device : {0, 1, 0, 1}) {
    launch(Stream{Device{device}}, {.shared_memory = 100'000}, nothing);
    launch(Stream{Device{device}}, {.shared_memory = 60'000}, nothing);
  }
  EXPECT_EQ(fake::record().launches.size(), 8);
  EXPECT_EQ(fake::record().count("cuKernelSetAttribute"), 2);

  nothing.set_attribute(Device{0}, KernelAttribute::max_dynamic_shared_memory, 16);
  launch(Stream{}, {.shared_memory = 1000}, nothing);
  EXPECT_EQ(last().config.sharedMemBytes, 1000);
}

TEST_F(Launch, RunsInTheStreamsContextAndLeavesTheCallers) {
  const Kernel nothing = kernel("nothing");
  CUcontext own = fake::create_context(0);
  CUcontext foreign = fake::create_context(1);
  const auto context_for = [&](StreamRef stream) {
    launch(stream, {}, nothing);
    EXPECT_EQ(fake::current_context(), own);
    return last().context;
  };
  set_current(own);
  EXPECT_EQ(context_for(Stream{Device{1}}), Device{1}.context());
  EXPECT_EQ(context_for(fake::create_stream(foreign)), foreign);
  EXPECT_EQ(context_for(StreamRef::legacy(Device{1})), Device{1}.context());
  EXPECT_EQ(context_for(StreamRef::per_thread(Device{0})), Device{0}.context());
  EXPECT_EQ(context_for(CUstream{}), own);
  EXPECT_EQ(last().config.hStream, CU_STREAM_LEGACY);
  set_current(nullptr);
}

TEST_F(Launch, WorksFromThreadsWithNoContext) {
  const Kernel nothing = kernel("nothing");
  std::vector<std::jthread> threads;
  while (threads.size() < 8) {
    threads.emplace_back([&, device = Device{static_cast<int>(threads.size() % 2)}] {
      launch(StreamRef::legacy(device), {.shared_memory = 90'000}, nothing);
      EXPECT_EQ(fake::current_context(), nullptr);
    });
  }
  threads.clear();
  EXPECT_EQ(
      std::ranges::count(fake::record().launches, Device{1}.context(), &fake::Launch::context), 4);
}

TEST_F(Launch, ReportsTheDriversFailureAndRestoresTheContext) {
  fake::record().failures["cuLaunchKernel"] = CUDA_ERROR_ILLEGAL_ADDRESS;
  try {
    launch(StreamRef::legacy(Device{1}), {}, kernel("nothing"));
    FAIL();
  } catch (const DriverError& error) {
    EXPECT_EQ(error.code(), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_THAT(error.what(), HasSubstr("cannot launch nothing"));
    EXPECT_THAT(error.what(), HasSubstr("An earlier kernel faulted"));
  }
}

TEST_F(Launch, PtxTooNewForTheDriverNamesTheLibrariesAndTheCure) {
  const ObjectCode code = compile("__global__ void k() {}", CodeType::ptx);
  for (const std::string& part : {toolkit_info().nvrtc.path.native(), std::string{"driver 13.0 at"},
                                  std::string{"Compile to a cubin"}}) {
    fake::record().failures["cuLibraryLoadData"] = CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    EXPECT_ERROR(ToolkitError, part, Module{code});
  }
}

TEST_F(Launch, TheTargetDefaultsToTheCurrentDevices) {
  const ScopedVariable no_arch{"KILN_ARCH", std::nullopt};
  const Program program{"__global__ void k() {}"};
  EXPECT_EQ(program.compile().arch(), "sm_90");
  Device{1}.make_current();
  EXPECT_EQ(program.compile().arch(), "sm_80");
  set_current(nullptr);
}

}  // namespace
}  // namespace kiln::test
