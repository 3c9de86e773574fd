#include "helpers/fake_driver_test.hpp"

namespace kiln::test {
namespace {

using StencilRuns = FakeDriverTest;

BoundStencil bind(const Stencil& stencil, const Extents& shape, double scale) {
  return stencil.bind({{"u", ArrayView{reinterpret_cast<float*>(0x10000000), shape}},
                       {"v", ArrayView{reinterpret_cast<float*>(0x20000000), shape}},
                       {"s", scale}});
}

TEST_F(StencilRuns, CompileOnceForEachDeviceWhateverTheShapeAndScalars) {
  const CapturedLog log;
  const Stencil stencil{"v[0,0] = s * u[1,0]"};
  for (const int device : {0, 1}) {
    for (const int rows : {4, 77, 1000}) {
      bind(stencil, {rows, 4 * rows}, rows).run(Stream{Device{device}});
    }
    EXPECT_EQ(log.count("running NVRTC"), device + 1);
    EXPECT_EQ(fake::record().launches.back().context, Device{device}.context());
  }
}

TEST_F(StencilRuns, MarchIfTheyAreWideAndLargeAndTheDeviceHasRoom) {
  const Stencil wide{
      "v[0,0,0] = u[-4,0,0] + u[4,0,0] + u[0,-4,0] + u[0,4,0] + u[0,0,-4] + u[0,0,4]"};
  const auto shared_memory = [](const Stencil& stencil, std::int64_t side, int device) {
    const Extents shape{side, side, side};
    stencil
        .bind({{"u", ArrayView{std::bit_cast<double*>(1UL << 36), shape}},
               {"v", ArrayView{std::bit_cast<double*>(2UL << 36), shape}}})
        .run(Stream{Device{device}});
    return fake::record().launches.back().config.sharedMemBytes;
  };
  const CapturedLog log;
  EXPECT_GT(shared_memory(wide, 512, 0), 166912);
  EXPECT_EQ(shared_memory(wide, 512, 1), 0);
  EXPECT_EQ(shared_memory(wide, 128, 0), 0);
  EXPECT_EQ(shared_memory(Stencil{"v[0,0,0] = u[-1,0,0] + u[1,0,1]"}, 512, 0), 0);
  EXPECT_EQ(log.count("failed"), 0);
}

TEST_F(StencilRuns, AreOneDriverCallWhenRepeated) {
  const Stream stream;
  const BoundStencil bound = bind(Stencil{"v[0,0] = s * u[1,0]"}, {8, 8}, 1);
  bound.run(stream);
  fake::record().calls.clear();
  bound.set("s", 2);
  bound.run(stream);
  EXPECT_THAT(fake::record().calls,
              ElementsAre(::testing::Field(&fake::Call::name, "cuLaunchKernelEx")));
  EXPECT_ERROR(ArgumentError, "no scalar named u", bound.set("u", 1));
  EXPECT_ERROR(ArgumentError, "no reduction named s", bound.fetch(stream, "s"));
}

TEST_F(StencilRuns, ReleaseTheRoomForReductionsWithoutWaitingForTheDevice) {
  bind(Stencil{"v[0,0] = s * u[1,0]; total += v[0,0]"}, {8, 8}, 1).run(Stream{});
  EXPECT_EQ(fake::record().count("cuMemFreeAsync"), 1);
  EXPECT_EQ(fake::record().count("cuCtxSynchronize"), 0);
}

TEST_F(StencilRuns, LeaveTheirCodeAndRoomToAnotherLibrarysGraph) {
  const Stream stream;
  fake::set_capturing(stream.handle(), true);
  bind(Stencil{"v[0,0] = s * u[1,0]; total += v[0,0]"}, {8, 8}, 1).run(stream);
  fake::set_capturing(stream.handle(), false);
  release_all();
  EXPECT_GT(MemoryPool{}.used(), 0);
  EXPECT_EQ(fake::record().count("cuLibraryUnload"), 0);
}

}  // namespace
}  // namespace kiln::test
