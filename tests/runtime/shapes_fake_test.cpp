// Launch shapes that a kernel declares, and fatbins whose images differ.

#include "helpers/fake_driver_test.hpp"

namespace kiln::test {
namespace {

using Shapes = FakeDriverTest;

std::array<unsigned, 4> last_shape() {
  const CUlaunchConfig& config = fake::record().launches.back().config;
  return {config.gridDimX, config.gridDimY, config.blockDimX, config.blockDimY};
}

TEST_F(Shapes, DeclaredClustersShapeTheConfigAndAreOptedInTo) {
  for (const CodeType type : {CodeType::cubin, CodeType::ptx}) {
    const Kernel kernel =
        Module{compile("__global__ void __cluster_dims__(8, 2) k() {}", type)}.kernel("k");
    const LaunchConfig config = kernel.config_for(Device{0}, 10'000);
    EXPECT_EQ(config, (LaunchConfig{.grid = {16, 2}, .block = 1024}));
    launch(Stream{}, config, kernel);
    EXPECT_THAT(last_shape(), ElementsAre(16, 2, 1024, 1));
    EXPECT_EQ(kernel.attribute(Device{0}, KernelAttribute::non_portable_cluster_size), 1);
    EXPECT_ERROR(ArgumentError, "grid.y is 1 blocks", launch(Stream{}, {.grid = 8}, kernel));
  }
}

TEST_F(Shapes, TheGridCountsBlocksWhateverTheKernelDeclares) {
  if (!has_cuda(13, 0)) {
    GTEST_SKIP() << "needs __block_size__";
  }
  for (const CodeType type : {CodeType::cubin, CodeType::ptx}) {
    const Kernel kernel =
        Module{compile("__global__ void __block_size__((32, 2, 1), (2, 1, 1)) k() {}", type)}
            .kernel("k");
    EXPECT_EQ(kernel.config_for(Device{0}, 129), (LaunchConfig{.grid = 6, .block = {32, 2}}));
    launch(Stream{}, {.grid = 6}, kernel);
    EXPECT_THAT(last_shape(), ElementsAre(3, 1, 32, 2));
    EXPECT_EQ(kernel.occupancy(Device{0}, {}), 64.0 / 2048);
    EXPECT_ERROR(ArgumentError, "no multiple of the 2", launch(Stream{}, {.grid = 3}, kernel));
    EXPECT_ERROR(ArgumentError, "32 x 2 x 1 that the kernel declares",
                 launch(Stream{}, {.grid = 2, .block = 64}, kernel));
    EXPECT_ERROR(ArgumentError, "that the kernel declares",
                 kernel.max_active_blocks(Device{0}, 64));
  }
}

TEST_F(Shapes, AFatbinIsCheckedByTheImageThatWillRun) {
  SKIP_WITHOUT_NVCC();
  const TemporaryFolder folder;
  folder.write("a.cu", R"(
      #if defined(__CUDA_ARCH_FEAT_SM90_ALL)
      extern "C" __global__ void specific() {}
      #endif
      struct Extra { char bytes[__CUDA_ARCH__ / 10]; };
      extern "C" __global__ void k(Extra) {}
      extern "C" __global__ void alike(int) {})");
  ASSERT_EQ(
      run(nvcc() + " -fatbin a.cu -gencode=arch=compute_80,code=sm_80 "
                   "-gencode=arch=compute_86,code=sm_86"
                   " -gencode=arch=compute_90,code=sm_90 -gencode=arch=compute_90a,code=sm_90a",
          folder.path())
          .status,
      0);
  const ObjectCode code = ObjectCode::from_file(folder / "a.fatbin");
  const Module module{code};
  EXPECT_EQ(module.kernel("specific").name(), "specific");
  launch(Stream{}, {}, module.kernel("k"), std::array<char, 90>{});
  EXPECT_ERROR(ArgumentError, "90 bytes",
               launch(Stream{}, {}, module.kernel("k"), std::array<char, 80>{}));

  const Stream older{Device{1}};
  launch(older, {}, module.kernel("alike"), 1);
  EXPECT_ERROR(ArgumentError, "differs in the image for sm_80",
               launch(older, {}, module.kernel("k"), std::array<char, 90>{}));
  Device{1}.make_current();
  launch(older, {}, Module{code}.kernel("k"), std::array<char, 80>{});
  set_current(nullptr);
}

}  // namespace
}  // namespace kiln::test
