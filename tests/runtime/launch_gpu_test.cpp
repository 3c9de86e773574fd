#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <numeric>
#include <thread>

#include "helpers/gpu_test.hpp"

namespace kiln::test {
namespace {

struct Particle {
  std::array<float, 3> position;
  int id;
  bool operator==(const Particle&) const = default;
};

class LaunchOnGpu : public GpuTest {
 protected:
  static Kernel kernel(std::string_view name) { return load(test_data("runtime.cu")).kernel(name); }
  static Kernel hopper_kernel(std::string_view name) {
    return load(test_data("hopper.cu")).kernel(name);
  }

  Buffer<int> zeros(int count) const {
    return {stream(), std::vector<int>(static_cast<std::size_t>(count))};
  }
};

class LaunchOnHopper : public LaunchOnGpu {
 protected:
  void SetUp() override {
    LaunchOnGpu::SetUp();
    if (Device::count() > 0 && device().compute_capability() < 90) {
      GTEST_SKIP() << "needs sm_90 or later";
    }
  }
};

template <class Function>
Function* from_driver(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(::dlopen("libcuda.so.1", RTLD_LAZY), name));
}

TEST_F(LaunchOnGpu, ComputesSaxpyWithAConfigFromOccupancy) {
  const Kernel saxpy = kernel("saxpy");
  std::vector<float> host(100'003);
  std::iota(host.begin(), host.end(), 0.0F);
  const Buffer x{stream(), host};
  const Buffer y{stream(), host};
  launch(stream(), saxpy.config_for(device(), x.size()), saxpy, 2, x, y, x.size());
  for (float& value : host) {
    value *= 3;
  }
  EXPECT_EQ(y.to_vector(stream()), host);
  EXPECT_EQ(saxpy.config_for(device(), 0).grid.x, 0);
}

TEST_F(LaunchOnGpu, DeliversEveryKindOfArgument) {
  const Module module = load(test_data("runtime.cu"));
  const Buffer<double> out{stream(), 8};
  launch(stream(), {}, module.kernel("numbers"), out, -3, 65535, -7L, 1UL << 40, 2.5, 3, true, 2);
  EXPECT_THAT(out.to_vector(stream()), ElementsAre(-3, 65535, -7, 0x1p40, 2.5, 3, 1, 2));

  const Buffer<float> pair{stream(), 2};
  launch(stream(), {}, module.kernel("halves"), pair, 2.5, -3);
  EXPECT_THAT(pair.to_vector(stream()), ElementsAre(2.5, -3));

  const Buffer<Particle> particle{stream(), 1};
  ArgumentList list;
  list.add(particle).add(Particle{{1, 2, 3}, 4}).add(float2{10, 20});
  launch(stream(), {}, module.kernel("structs"), list);
  EXPECT_THAT(particle.to_vector(stream()), ElementsAre(Particle{{11, 22, 3}, 4}));
}

TEST_F(LaunchOnGpu, TakesLargeSharedMemoryUnasked) {
  const Kernel reverse = kernel("reverse");
  const int limit = device().attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  // The first is under 48 KB, but not with the static 4 KB.
  for (const int bytes : {46 << 10, limit - 4096}) {
    std::vector<int> host(static_cast<std::size_t>(bytes) / 4);
    std::iota(host.begin(), host.end(), 0);
    const Buffer values{stream(), host};
    launch(stream(), {.block = 256, .shared_memory = values.size_bytes()}, reverse, values,
           host.size());
    std::ranges::reverse(host);
    EXPECT_EQ(values.to_vector(stream()), host);
  }
  EXPECT_ERROR(
      ArgumentError, "declares 4096 more",
      launch(stream(), {.shared_memory = static_cast<std::size_t>(limit)}, reverse, nullptr, 0));
}

TEST_F(LaunchOnGpu, RunsOnStreamsOfTheRuntimeAndOfAnotherContext) {
  const Kernel increment = kernel("increment");
  const auto count_on = [&](StreamRef target) {
    const Buffer value{target, std::vector{10}};
    launch(target, {.block = 3}, increment, value);
    return value.to_vector(target).at(0);
  };
  cudaStream_t from_runtime = nullptr;
  ASSERT_EQ(cudaStreamCreate(&from_runtime), cudaSuccess);
  EXPECT_EQ(count_on(from_runtime), 13);
  EXPECT_EQ(count_on(cudaStreamPerThread), 13);
  cudaStreamDestroy(from_runtime);

  CUcontext other = nullptr;
  CUcontext popped = nullptr;
  CUstream foreign = nullptr;
  ASSERT_EQ(from_driver<CUresult(CUcontext*, unsigned, CUdevice)>("cuCtxCreate_v2")(&other, 0, 0),
            0);
  ASSERT_EQ(from_driver<decltype(cuStreamCreate)>("cuStreamCreate")(&foreign, 0), 0);
  EXPECT_EQ(count_on(stream()), 13);
  EXPECT_EQ(count_on(StreamRef::legacy(device())), 13);
  from_driver<decltype(cuCtxPopCurrent)>("cuCtxPopCurrent_v2")(&popped);
  EXPECT_EQ(popped, other);
  EXPECT_EQ(count_on(foreign), 13);
  EXPECT_EQ(StreamRef{foreign}.context(), other);
  from_driver<decltype(cuStreamDestroy)>("cuStreamDestroy_v2")(foreign);
  from_driver<decltype(cuCtxDestroy)>("cuCtxDestroy_v2")(other);
}

TEST_F(LaunchOnGpu, TakesLaunchesFromSixteenThreadsWithNoContext) {
  const Kernel increment = kernel("increment");
  const Buffer<int> total = zeros(1);
  stream().synchronize();
  std::vector<std::jthread> threads;
  while (threads.size() < 16) {
    threads.emplace_back([&] {
      for (int round = 0; round < 50; ++round) {
        launch(stream(), {}, increment, total);
        launch(StreamRef::per_thread(device()), {}, increment, total);
      }
      StreamRef::per_thread(device()).synchronize();
    });
  }
  threads.clear();
  EXPECT_THAT(total.to_vector(stream()), ElementsAre(1600));
}

TEST_F(LaunchOnGpu, NamesTheLimitThatTheDriverRefuses) {
  const Kernel bounded = kernel("bounded");
  const auto go = [&](const LaunchConfig& config) { launch(stream(), config, bounded); };
  EXPECT_ERROR(ArgumentError, "grid.z is 70000, but the limit", go({.grid = {1, 1, 70000}}));
  EXPECT_ERROR(ArgumentError, "block.x is 1025", go({.block = 1025}));
  EXPECT_ERROR(ArgumentError, "block.x is 0", go({.block = 0}));
  EXPECT_ERROR(ArgumentError, "this kernel's limit is 128", go({.block = 256}));
  EXPECT_ERROR(ArgumentError, "cooperative grid has 1000000 blocks",
               go({.grid = 1'000'000, .cooperative = true}));
  go({.block = 128});
  stream().synchronize();
}

TEST_F(LaunchOnHopper, ACooperativeGridSynchronises) {
  const Kernel rotate = hopper_kernel("rotate_grid");
  const int blocks = device().multiprocessor_count() * rotate.max_active_blocks(device(), 32);
  const Buffer<int> values = zeros(2 * blocks);
  launch(stream(), {.grid = blocks, .block = 32, .cooperative = true}, rotate, values);
  const std::vector<int> result = values.to_vector(stream());
  for (int block = 0; block < blocks; ++block) {
    ASSERT_EQ(result.at(static_cast<std::size_t>(blocks + block)), (block + 1) % blocks);
  }
}

TEST_F(LaunchOnHopper, ClustersShareTheirMemory) {
  const Kernel rotate = hopper_kernel("rotate_cluster");
  for (const int size : {2, 8, 16}) {
    const LaunchConfig config{.grid = 32, .cluster_blocks = size};
    ASSERT_GT(rotate.max_active_clusters(device(), config), 0);
    const Buffer<int> values = zeros(32);
    launch(stream(), config, rotate, values);
    const std::vector<int> result = values.to_vector(stream());
    for (int block = 0; block < 32; ++block) {
      ASSERT_EQ(result.at(static_cast<std::size_t>(block)),
                (block / size * size) + ((block + 1) % size));
    }
  }
}

TEST_F(LaunchOnHopper, NamesTheClusterLimitThatTheDriverRefuses) {
  const Kernel rotate = hopper_kernel("rotate_cluster");
  EXPECT_ERROR(ArgumentError, "no multiple of the 2",
               launch(stream(), {.grid = 3, .cluster_blocks = 2}, rotate, nullptr));
  EXPECT_ERROR(ArgumentError, "makes 32 blocks, but the limit",
               launch(stream(), {.grid = 32, .cluster_blocks = 32}, rotate, nullptr));
  EXPECT_ERROR(ArgumentError, "no multiple of the 4",
               launch(stream(), {.grid = 6}, hopper_kernel("fours")));
}

TEST_F(LaunchOnHopper, DeclaredShapesAreHonoured) {
  std::vector<std::string> declarations{"__cluster_dims__(4)", "__cluster_dims__(16)"};
  if (has_cuda(13, 0)) {
    declarations.emplace_back("__block_size__((32, 1, 1), (2, 1, 1))");
    declarations.emplace_back("__block_size__((96, 1, 1))");
  }
  for (const std::string& declared : declarations) {
    const Kernel count =
        Program{"__global__ void " + declared + " k(int* n) { atomicAdd(n, 1); }"}.kernel("k");
    const LaunchConfig config = count.config_for(device(), 1000);
    const Buffer threads{stream(), std::vector{0}};
    launch(stream(), config, count, threads);
    EXPECT_THAT(threads.to_vector(stream()), ElementsAre(config.grid.x * config.block.x))
        << declared;
    EXPECT_GE(config.grid.x * config.block.x, 1000) << declared;
    EXPECT_GT(count.max_active_clusters(device(), {.block = config.block}), 0) << declared;
    EXPECT_GT(count.occupancy(device(), config.block), 0) << declared;
  }
  EXPECT_ERROR(
      ArgumentError, "give cluster_blocks",
      launch(stream(), {}, Program{"__global__ void __cluster_dims__() k() {}"}.kernel("k")));
}

TEST_F(LaunchOnHopper, AFatbinRunsTheImageThatItIsCheckedBy) {
  SKIP_WITHOUT_NVCC();
  const TemporaryFolder folder;
  folder.write("a.cu", R"(
      #ifdef __CUDA_ARCH_FEAT_SM90_ALL
      struct Extra { char bytes[91]; };
      #else
      struct Extra { char bytes[__CUDA_ARCH__ / 10]; };
      #endif
      extern "C" __global__ void k(int* size, Extra extra) { *size = sizeof extra; })");
  const std::string sm_80 = " -gencode=arch=compute_80,code=sm_80";
  const std::string sm_90 = " -gencode=arch=compute_90,code=sm_90";
  const std::string sm_90a = " -gencode=arch=compute_90a,code=sm_90a";
  const std::string ptx = " -gencode=arch=compute_86,code=compute_86";
  const std::vector choices{sm_80 + sm_90 + ptx, sm_90 + sm_90a, sm_90a + sm_90, sm_80 + ptx,
                            sm_80 + ptx + " --no-compress"};
  for (const std::string& flags : choices) {
    ASSERT_EQ(run(nvcc() + " -fatbin a.cu" + flags, folder.path()).status, 0);
    const Kernel kernel = Module{ObjectCode::from_file(folder / "a.fatbin")}.kernel("k");
    const Type extra = kernel.signature().parameters.at(1).type;
    const Buffer size{stream(), std::vector{0}};
    launch(stream(), {}, kernel,
           ArgumentList{}.add(size).add_value(std::array<char, 91>{}.data(), extra));
    EXPECT_THAT(size.to_vector(stream()), ElementsAre(extra.size)) << flags;
  }
}

TEST_F(LaunchOnHopper, ADependentKernelSeesItsPredecessorsResult) {
  const Kernel chained = hopper_kernel("chained");
  const Buffer<int> value = zeros(1);
  for (int round = 0; round < 20; ++round) {
    launch(stream(), {.dependent = true}, chained, value);
  }
  EXPECT_THAT(value.to_vector(stream()), ElementsAre((1 << 20) - 1));
}

TEST_F(LaunchOnHopper, DependentKernelsKeepTheirOrderInAGraph) {
  const Kernel chained = hopper_kernel("chained");
  const Buffer<int> value = zeros(1);
  const Graph graph = Graph::capture(stream(), [&] {
    for (int round = 0; round < 10; ++round) {
      launch(stream(), {.dependent = true}, chained, value);
    }
  });
  graph.launch(stream());
  graph.launch(stream());
  EXPECT_THAT(value.to_vector(stream()), ElementsAre((1 << 20) - 1));
}

TEST_F(LaunchOnHopper, ATensorMapLoadsItsTile) {
  std::vector<float> host(20UL * 16);
  std::iota(host.begin(), host.end(), 0.0F);
  const Buffer matrix{stream(), host};
  const Buffer<float> tile{stream(), 8};
  const TensorMap map{ArrayView{matrix, {20, 12}, {16, 1}}, {2, 4}};
  launch(stream(), {}, hopper_kernel("load_tile"), map, tile, 8, 19);
  EXPECT_THAT(tile.to_vector(stream()), ElementsAre(312, 313, 314, 315, 0, 0, 0, 0));

  EXPECT_ERROR(ArgumentError, "stride is 20 bytes", TensorMap(ArrayView{matrix, {4, 5}}, {2, 4}));
  EXPECT_ERROR(ArgumentError, "aligned to 16",
               TensorMap(ArrayView{matrix.subspan(1), {4, 4}}, {2, 4}));
  EXPECT_ERROR(ArgumentError, "its tile 300", TensorMap(ArrayView{matrix, 320}, 300));
}

TEST_F(LaunchOnGpu, TheCubinReaderAgreesWithTheDriver) {
  const Module module = load(test_data("runtime.cu") + R"(
    struct Large { char bytes[20000]; };
    __global__ void large(char a, Large b, char* out) { *out = a + b.bytes[*out]; }
    __global__ void stacked(int* out) { int local[99]; for (int& x : local) x = out[1]++; *out = local[*out]; })");
  auto* const parameter_info =
      from_driver<CUresult(CUkernel, std::size_t, std::size_t*, std::size_t*)>(
          "cuKernelGetParamInfo");
  const ObjectCode bare = ObjectCode::from_bytes(module.code().bytes());
  device().make_current();
  for (const Kernel& each : module.kernels()) {
    const KernelInfo& read = bare.kernel_info(each.info().lowered_name);
    const auto get = [&](KernelAttribute which) { return each.attribute(device(), which); };
    EXPECT_EQ(read.resources,
              (Resources{get(KernelAttribute::registers),
                         static_cast<std::size_t>(get(KernelAttribute::shared_memory)),
                         static_cast<std::size_t>(get(KernelAttribute::local_memory))}))
        << read.name;
    std::size_t index = 0;
    for (const Parameter& parameter : read.signature.parameters) {
      std::size_t offset = 0;
      std::size_t size = 0;
      ASSERT_EQ(parameter_info(each.handle(), index++, &offset, &size), CUDA_SUCCESS);
      EXPECT_EQ(parameter.type.size, size) << read.name;
    }
    EXPECT_EQ(index, each.signature().parameters.size());
  }
}

}  // namespace
}  // namespace kiln::test
