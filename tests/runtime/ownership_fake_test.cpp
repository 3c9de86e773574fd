#include <numeric>
#include <thread>

#include "helpers/fake_driver_test.hpp"

namespace kiln::test {
namespace {

using Ownership = FakeDriverTest;

CUstream freed_on(const void* address) { return fake::record().freed_on.at(address); }

TEST_F(Ownership, ABufferKeepsItsStreamAndIsFreedOnIt) {
  std::optional<Stream> stream{Device{1}};
  CUstream handle = stream->handle();
  Buffer<int> buffer{handle, 4};
  const int* const address = buffer.data();
  stream.reset();
  EXPECT_EQ(fake::record().count("cuStreamDestroy"), 0);

  Buffer<int> moved = std::move(buffer);
  EXPECT_TRUE(buffer.empty());  // NOLINT(bugprone-use-after-move)
  moved = {};
  EXPECT_EQ(freed_on(address), handle);
  for (const fake::Call& call : fake::record().calls) {
    EXPECT_TRUE(!call.name.starts_with("cuMem") || call.current == Device{1}.context())
        << call.name;
  }
}

TEST_F(Ownership, AReleaseMovesToAnotherStreamAfterTheFirstsWork) {
  const Stream other;
  Buffer<int> buffer{Stream{}, 4};
  const int* const address = buffer.data();
  EXPECT_ERROR(ArgumentError, "another context", buffer.release_on(Stream{Device{1}}));
  buffer.release_on(other);
  EXPECT_EQ(fake::record().count("cuStreamWaitEvent"), 1);
  buffer = {};
  EXPECT_EQ(freed_on(address), other.handle());
}

TEST_F(Ownership, NoReleaseWaitsForTheDeviceUntilSomethingElseDoes) {
  const Stream stream;
  const auto drop = [](auto&& /*object*/) {};
  kernel("weigh");
  fake::clear_record();
  Buffer<int>{stream, 4}.mark_exported();
  drop(PinnedBuffer<int>{4});
  drop(Graph::capture(stream, [&] { fill(stream, Buffer<int>{stream, 4}, 0); }));
  EXPECT_EQ(device_waits(), 0);
  EXPECT_THAT(fake::record().freed_on, IsEmpty());
  stream.device().synchronize();
  EXPECT_EQ(fake::record().freed_on.size(), 3);
  EXPECT_EQ(fake::record().count("cuLibraryUnload"), 1);
}

TEST_F(Ownership, WhatIsPutOffHasABound) {
  const Stream stream;
  for (int round = 0; round < 5; ++round) {
    Buffer<char>{stream, 256 << 20}.mark_exported();
  }
  EXPECT_TRUE(eventually([] { return MemoryPool{}.used() == 0; }));
  EXPECT_EQ(fake::record().count("cuCtxSynchronize"), 0) << "That would spoil a capture.";
}

TEST_F(Ownership, ABufferMovesToAStreamOfAGreenContext) {
  const Stream stream;
  CUstream green = fake::create_green_stream(0);
  Buffer<int> buffer{stream, 4};
  const int* const address = buffer.data();
  buffer.release_on(green);
  EXPECT_THAT(fake::record().waits, ElementsAre(std::pair{green, stream.handle()}));
  buffer = {};
  EXPECT_EQ(freed_on(address), green);
  Event{stream}.record(green);
}

TEST_F(Ownership, BadSizesAndFailedAllocationsAreErrors) {
  const Stream stream;
  EXPECT_ERROR(ArgumentError, "cannot allocate -1 elements", Buffer<int>(stream, -1));
  EXPECT_ERROR(ArgumentError, "cannot allocate", Buffer<int>(stream, 1UL << 62));
  fake::record().device_memory = 39;
  EXPECT_ERROR(DriverError, "cannot allocate 40 bytes on device 0: CUDA_ERROR_OUT_OF_MEMORY",
               Buffer<int>(stream, 10));
  EXPECT_THAT(Buffer<int>(stream, 0).to_vector(stream), IsEmpty());

  const Buffer<int> buffer{stream, 4};
  EXPECT_ERROR(ArgumentError, "3 elements to a place for 4",
               copy(stream, std::vector<int>(3), buffer));
  EXPECT_ERROR(ArgumentError, "overlap", copy(stream, buffer.subspan(0, 3), buffer.subspan(1)));
  EXPECT_ERROR(ArgumentError, "within a span of 4", buffer.subspan(2, 3));
  EXPECT_ERROR(ArgumentError, "within a span of 4", buffer.subspan(5));
}

TEST_F(Ownership, FillWritesEveryElementAndNoMore) {
  using Odd = std::array<char, 3>;
  const Stream stream;
  const Buffer buffer{stream, std::vector<Odd>(13)};
  fill(stream, buffer.subspan(1, 11), {1, 2, 3});
  std::vector<Odd> expected(13, {1, 2, 3});
  expected.front() = expected.back() = {};
  EXPECT_EQ(buffer.to_vector(stream), expected);
}

TEST_F(Ownership, AKernelKeepsItsModule) {
  std::optional<Kernel> nothing = kernel("nothing");
  release_all();
  EXPECT_EQ(fake::record().count("cuLibraryUnload"), 0);
  nothing.reset();
  release_all();
  EXPECT_EQ(fake::record().count("cuLibraryUnload"), 1);
}

TEST_F(Ownership, AGraphKeepsWhatItCapturedAndNothingElse) {
  const Stream stream;
  std::optional<Graph> graph;
  {
    const Buffer<float> x{stream, 8};
    const Buffer<float> filled{stream, 8};
    const Buffer<float> unused{stream, 8};
    const PinnedBuffer<float> host{8};
    graph = Graph::capture(stream, [&] {
      const Buffer<float> scratch{stream, 8};
      launch(stream, {}, kernel("saxpy"), 1, x.data() + 3, scratch, 8);
      fill(stream, filled, 0);
      copy(stream, scratch, host);
    });
  }
  EXPECT_EQ(fake::record().freed_on.size(), 1);
  release_all();
  EXPECT_EQ(MemoryPool{}.used(), 3 * 32);
  EXPECT_EQ(fake::record().count("cuLibraryUnload"), 0);
}

TEST_F(Ownership, AnotherLibrarysGraphKeepsThemForAsLongAsItLasts) {
  const Stream stream;
  {
    const Buffer<float> x{stream, 8};
    fake::set_capturing(stream.handle(), true);
    launch(stream, {}, kernel("saxpy"), 1, x, Buffer{stream, std::vector<float>(8)}, 8);
    fake::set_capturing(stream.handle(), false);
  }
  release_all();
  EXPECT_EQ(MemoryPool{}.used(), 2 * 32);
  EXPECT_EQ(fake::record().count("cuLibraryUnload"), 0);
  fake::destroy_graphs();
  EXPECT_TRUE(eventually([] {
    release_all();
    return MemoryPool{}.used() == 0 && fake::record().count("cuLibraryUnload") == 1;
  }));
}

TEST_F(Ownership, AnUpdateKeepsTheExecutableIfItCanAndHoldsOnlyTheNewWork) {
  const Stream stream;
  const auto work = [&](int count) {
    return [&stream, count] { fill(stream, Buffer<char>{stream, count}, 0); };
  };
  const Graph graph = Graph::capture(stream, work(1));
  CUgraphExec first = graph.executable();
  graph.update(stream, work(2));
  EXPECT_EQ(graph.executable(), first);
  fake::record().failures["cuGraphExecUpdate"] = CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
  graph.update(stream, work(4));
  EXPECT_NE(graph.executable(), first);
  EXPECT_THROW(graph.update(stream, work(-1)), ArgumentError);
  release_all();
  EXPECT_EQ(MemoryPool{}.used(), 4);
  graph.launch(stream);
}

TEST_F(Ownership, ThreadsThatShareAGraphTakeTurnsToLaunchIt) {
  const Stream stream;
  const Graph graph = Graph::capture(stream, [&] { launch(stream, {}, kernel("nothing")); });
  std::vector<std::jthread> threads;
  while (threads.size() < 4) {
    threads.emplace_back([&] {
      for (int round = 0; round < 25; ++round) {
        EXPECT_NO_THROW(graph.launch(stream));
      }
    });
  }
  threads.clear();
  EXPECT_EQ(fake::record().count("cuGraphLaunch"), 100);
}

TEST_F(Ownership, ReleasesWaitUntilACaptureEnds) {
  const Stream stream;
  Buffer<int> buffer{stream, 4};
  GraphCapture capture{stream};
  buffer = {};
  EXPECT_THAT(fake::record().freed_on, IsEmpty());
  capture.finish();
  stream.device().synchronize();
  EXPECT_EQ(fake::record().freed_on.size(), 1);
  EXPECT_ERROR(ArgumentError, "finished already", capture.finish());
}

TEST_F(Ownership, AReleaseKeepsOutOfAnotherLibrarysCapture) {
  const Stream stream;
  Buffer<int> buffer{stream, 4};
  fake::set_capturing(stream.handle(), true);
  buffer = {};
  EXPECT_THAT(fake::record().freed_on, IsEmpty());
  fake::set_capturing(stream.handle(), false);
  stream.device().synchronize();
  EXPECT_EQ(fake::record().freed_on.size(), 1);
}

TEST_F(Ownership, AFailedCaptureFreesTheStream) {
  const Stream stream;
  EXPECT_THROW(Graph::capture(stream, [&] { launch(stream, {}, kernel("nothing"), 1); }),
               ArgumentError);
  EXPECT_FALSE(stream.is_capturing());
  EXPECT_ERROR(ArgumentError, "legacy", GraphCapture{StreamRef::legacy(Device{0})});
  const GraphCapture open{stream};
  EXPECT_ERROR(ArgumentError, "captured already", GraphCapture{stream});
}

TEST_F(Ownership, DestructorsLogAndNeverThrow) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(
      {
        {
          const Stream stream;
          const Buffer<int> buffer(stream, 4);
          const Event event{stream};
          const Kernel nothing = kernel("nothing");
          for (const char* name :
               {"cuStreamDestroy", "cuCtxPushCurrent", "cuEventDestroy", "cuLibraryUnload"}) {
            fake::record().failures[name] = CUDA_ERROR_LAUNCH_FAILED;
          }
        }
        release_all();
        std::exit(0);
      },
      ::testing::ExitedWithCode(0),
      "cannot destroy an event.*cannot free device memory.*cannot destroy a stream.*cannot unload");
}

TEST_F(Ownership, StaticObjectsAreSilentOnceTheDriverHasGone) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(
      {
        static const Stream stream;
        static const Buffer<int> buffer(stream, 4);
        static const Kernel nothing = kernel("nothing");
        for (const char* name : {"cuStreamDestroy", "cuCtxGetCurrent", "cuLibraryUnload"}) {
          fake::record().failures[name] = CUDA_ERROR_DEINITIALIZED;
        }
        std::exit(0);
      },
      ::testing::ExitedWithCode(0), "^$");
}

TEST_F(Ownership, OnlyLinkedCodeLoads) {
  EXPECT_ERROR(ArgumentError, "give it to a Linker",
               Module{compile("__global__ void k() {}", CodeType::ltoir)});
}

TEST_F(Ownership, ABufferKeepsTheOwnerOfAWrappedStream) {
  CUstream foreign = fake::create_stream(Device{1}.context());
  auto owner = std::make_shared<int>();
  const std::weak_ptr<int> watched = owner;
  Buffer<int> buffer{Stream::wrap(foreign, std::move(owner)), 4};
  EXPECT_FALSE(watched.expired());
  buffer = {};
  EXPECT_TRUE(watched.expired());
  EXPECT_EQ(fake::record().count("cuStreamDestroy"), 0);
}

}  // namespace
}  // namespace kiln::test
