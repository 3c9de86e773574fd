// Releases, the pool and graphs, against the driver's own ways of waiting.

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include "helpers/gpu_test.hpp"
#include "helpers/servers.hpp"

namespace kiln::test {
namespace {

using ::testing::Each;

#define DRIVER(name) \
  reinterpret_cast<decltype(&(name))>(::dlsym(::dlopen("libcuda.so.1", RTLD_LAZY), #name))

const std::string adder = "__global__ void add(int* x, int n) { *x += n; }";

class ReleasesOnGpu : public GpuTest {
 protected:
  /// Keeps a stream busy until it is dropped, or for ten seconds if something waits for it.
  class Blocker {
   public:
    Blocker() {
      static const Kernel wait = Program{R"(
          __global__ void wait(volatile int* flag) {
            for (const long long start = clock64(); *flag == 0 && clock64() - start < 2e10;) {}
          })"}
                                     .kernel("wait");
      flag_[0] = 0;
      launch(stream_, {}, wait, flag_);
    }
    Blocker(const Blocker&) = delete;
    Blocker& operator=(const Blocker&) = delete;
    ~Blocker() { flag_[0] = 1; }

    bool is_running() const { return !stream_.query(); }

   private:
    Stream stream_;
    PinnedBuffer<int> flag_{1};
  };

  /// Null if the driver has no green contexts.
  static CUstream make_green_stream() {
    if (DRIVER(cuGreenCtxStreamCreate) == nullptr) {
      return nullptr;
    }
    device().context();
    CUdevResource whole{};
    CUdevResource part{};
    unsigned parts = 1;
    CUdevResourceDesc description = nullptr;
    CUgreenCtx green = nullptr;
    CUstream stream = nullptr;
    DRIVER(cuDeviceGetDevResource)(0, &whole, CU_DEV_RESOURCE_TYPE_SM);
    DRIVER(cuDevSmResourceSplitByCount)(&part, &parts, &whole, nullptr, 0, 16);
    DRIVER(cuDevResourceGenerateDesc)(&description, &part, 1);
    DRIVER(cuGreenCtxCreate)(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
    EXPECT_EQ(DRIVER(cuGreenCtxStreamCreate)(&stream, green, CU_STREAM_NON_BLOCKING, 0),
              CUDA_SUCCESS);
    return stream;
  }
};

TEST_F(ReleasesOnGpu, LookUpsAndReleasesWaitForNoOtherStream) {
  const Buffer total{stream(), std::vector{0}};
  const auto call = [&] {
    launch(stream(), {}, Program{adder}.kernel("add"), total, 1);
    launch(stream(), {}, Module{Program{adder}.compile()}.kernel("add"), total, 10);
  };
  call();
  std::optional<Module> with_variables = load(test_data("runtime.cu"));
  launch(stream(), {}, with_variables->kernel("increment"), total);
  const Blocker blocker;
  call();
  with_variables.reset();
  Buffer<int>{stream(), 4}.mark_exported();
  EXPECT_EQ(PinnedBuffer<int>{4}.size(), 4);
  Graph::capture(stream(), [&] { fill(stream(), Buffer<int>{stream(), 4}, 0); }).launch(stream());
  EXPECT_THAT(total.to_vector(stream()), ElementsAre(23));
  EXPECT_TRUE(blocker.is_running());
}

TEST_F(ReleasesOnGpu, ATrimWaitsForStreamsUnknownBeforeItFrees) {
  const Stream plain;
  const PinnedBuffer<int> seen{1 << 16};
  for (CUstream other : {plain.handle(), make_green_stream()}) {
    {
      const Buffer buffer{stream(), std::vector<int>(seen.size(), 7)};
      stream().synchronize();
      delay(other);
      copy(other, buffer, seen);
      buffer.mark_exported();
    }
    MemoryPool{device()}.trim();
    EXPECT_THAT(seen, Each(7));
    std::ranges::fill(seen, 0);
  }
}

TEST_F(ReleasesOnGpu, TheRuntimesGraphKeepsCodeAndMemoryThroughTrimsInItsCapture) {
  const Buffer total{stream(), std::vector{0}};
  const MemoryPool pool{device()};
  pool.trim();
  const std::size_t before = pool.used();
  Buffer<int> exported{stream(), 4};
  exported.mark_exported();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  set_kept_code_max_size(0);
  ASSERT_EQ(cudaStreamBeginCapture(stream().handle(), cudaStreamCaptureModeGlobal), cudaSuccess);
  {
    const Buffer scratch{stream(), std::vector{5}};
    launch(stream(), {}, Program{adder}.kernel("add"), scratch, 2);
    copy(stream(), scratch, total);
  }
  exported = {};
  load(test_data("runtime.cu")).kernel("nothing");
  pool.trim();
  ASSERT_EQ(cudaStreamEndCapture(stream().handle(), &graph), cudaSuccess);
  ASSERT_EQ(cudaGraphInstantiate(&executable, graph), cudaSuccess);
  cudaGraphDestroy(graph);
  set_kept_code_max_size(0);
  pool.trim();
  EXPECT_EQ(pool.used(), before + sizeof(int));
  cudaGraphLaunch(executable, stream().handle());
  EXPECT_THAT(total.to_vector(stream()), ElementsAre(7));
  cudaGraphExecDestroy(executable);
  EXPECT_TRUE(eventually([&] {
    pool.trim();
    return pool.used() == before;
  }));
  set_kept_code_max_size(256 << 20);
}

TEST_F(ReleasesOnGpu, ThePoolKeepsMemoryUpToItsCapUntilATrim) {
  constexpr std::size_t size = std::size_t{256} << 20;
  const MemoryPool pool{device()};
  const std::size_t usual = pool.max_size();
  const auto kept_of_one = [&] {
    EXPECT_EQ((Buffer<char>{stream(), size}).size(), size);
    stream().synchronize();
    return pool.reserved();
  };
  EXPECT_GE(kept_of_one(), size);
  pool.trim();
  EXPECT_LT(pool.reserved(), size);
  pool.set_max_size(size / 4);
  EXPECT_LT(kept_of_one(), size);
  pool.set_max_size(usual);

  delay(stream());
  EXPECT_EQ((Buffer<char>{stream(), size}).size(), size);
  Buffer<char>{stream(), size}.mark_exported();
  Buffer<char>{Stream{}, size}.size();
  pool.trim();
  EXPECT_LT(pool.reserved(), size);
  EXPECT_ERROR(DriverError, "OUT_OF_MEMORY",
               Buffer<char>(stream(), device().memory().total + size));
}

TEST_F(ReleasesOnGpu, AnUpdateChangesWhatAGraphDoes) {
  const Buffer total{stream(), std::vector{0}};
  const Kernel add = Program{adder}.kernel("add");
  const auto adding = [&](const std::vector<int>& amounts) {
    return [&, amounts] {
      for (const int amount : amounts) {
        launch(stream(), {}, add, total, amount);
      }
    };
  };
  const Graph graph = Graph::capture(stream(), adding({1}));
  CUgraphExec first = graph.executable();
  delay(stream());
  graph.launch(stream());
  graph.update(stream(), adding({10}));
  EXPECT_EQ(graph.executable(), first);
  graph.launch(stream());
  graph.update(stream(), adding({100, 1000}));
  graph.launch(stream());
  EXPECT_THAT(total.to_vector(stream()), ElementsAre(1111));
}

TEST_F(ReleasesOnGpu, AGreenStreamTakesBuffersGraphsAndLoops) {
  CUstream green = make_green_stream();
  if (green == nullptr) {
    GTEST_SKIP() << "needs green contexts";
  }
  const Kernel add = Program{adder}.kernel("add");
  const Buffer total{stream(), std::vector{0}};
  total.release_on(green);
  launch(green, {}, add, total, 1);
  Graph::capture(green, [&] { launch(green, {}, add, total, 10); }).launch(green);
  const Event start{stream(), {.timing = true}};
  start.record(green);
  EXPECT_GE((Event{StreamRef{green}, {.timing = true}} - start).count(), 0);
  EXPECT_THAT(total.to_vector(green), ElementsAre(11));

  const Buffer memory{green, std::vector<double>(12, 1)};
  const BoundStencil step = Stencil{"next[0] = u[0] + previous[0]; total += next[0]"}.bind(
      {{"u", ArrayView{memory, 4}},
       {"previous", ArrayView{memory.subspan(4), 4}},
       {"next", ArrayView{memory.subspan(8), 4}}});
  step.iterate(green, 10, {{"previous", "u"}, {"u", "next"}});
  EXPECT_EQ(step.fetch(green, "total"), 4 * 144);
}

}  // namespace
}  // namespace kiln::test
