// Each launch moves the stand-in's clock on by what a test says that it takes.

#include "helpers/fake_driver_test.hpp"

namespace kiln::test {
namespace {

class StencilTuning : public FakeDriverTest {
 protected:
  void SetUp() override {
    FakeDriverTest::SetUp();
    u_ = Buffer<float>{Stream{}, 64 * 64};
    v_ = Buffer<float>{Stream{}, 64 * 64};
  }

  void TearDown() override {
    u_ = v_ = {};
    FakeDriverTest::TearDown();
  }

  BoundStencil bind(std::int64_t size = 4096, const BindOptions& options = {}) const {
    return Stencil{"v[0] = u[-1] + u[1]"}.bind(
        {{"u", ArrayView{u_.data(), size}}, {"v", ArrayView{v_.data(), size}}}, options);
  }

  static void take_time(const std::function<double(const fake::Launch&)>& milliseconds) {
    fake::record().on_launch = [=](const fake::Launch& launch, void** /*arguments*/) {
      fake::record().clock += milliseconds(launch);
    };
  }

  static unsigned threads_of(const BoundStencil& bound) {
    bound.run(Stream{});
    return fake::record().launches.back().config.blockDimX;
  }

  TemporaryFolder folder;

 private:
  ScopedVariable variable_{"KILN_TUNING_DIR", folder.path()};
  Buffer<float> u_, v_;
};

TEST_F(StencilTuning, ASweepKeepsAndStoresItsFastestTiling) {
  take_time([](const fake::Launch& launch) { return launch.config.blockDimX == 512 ? 1 : 2; });
  const BoundStencil bound = bind();
  ASSERT_EQ(threads_of(bound), 256);
  const std::vector<Trial> trials = bound.tune(Stream{});
  EXPECT_EQ(trials.front().time, Milliseconds{1});
  EXPECT_EQ(bound.tiling().threads, Dim3{512});
  EXPECT_EQ(threads_of(bound), 512);

  EXPECT_THAT(bind().tune(Stream{}), IsEmpty());
  EXPECT_EQ(threads_of(bind(4000)), 512);
  EXPECT_EQ(threads_of(bind(1000)), 256);
  EXPECT_EQ(threads_of(bind(4096, {.tiling = Tiling{1, 64}})), 64);
  EXPECT_ERROR(ArgumentError, "is pinned", bind(4096, {.tiling = Tiling{1, 64}}).tune(Stream{}));
  bind().iterate(Stream{}, 2, {{"u", "v"}}, {.plan = LoopPlan{}});
  EXPECT_EQ(fake::record().launches.back().config.blockDimX, 512);
}

TEST_F(StencilTuning, ASweepLeavesItsArraysAsTheyWere) {
  const Buffer cells{Stream{}, std::vector<float>(8, 3)};
  fake::record().on_launch = [&](const fake::Launch& /*launch*/, void** /*arguments*/) {
    ++*cells.data();
  };
  Stencil{"u[0] += 1"}.bind({{"u", ArrayView{cells, 8}}}).tune(Stream{});
  EXPECT_GT(fake::record().launches.size(), 10);
  EXPECT_EQ(*cells.data(), 3);
}

TEST_F(StencilTuning, TheWinnerIsWhatIsFastestOverALongStretch) {
  // One is quickest at first, and slows down once it has kept the device busy for a while.
  take_time([in_a_row = 0](const fake::Launch& launch) mutable {
    const unsigned threads = launch.config.blockDimX;
    const bool follows_launch = fake::record().calls.end()[-2].name.starts_with("cuLaunchKernel");
    in_a_row = follows_launch ? in_a_row + 1 : 0;
    return threads == 512 ? (in_a_row < 3 ? 1 : 1.4) : threads == 1024 ? 1.2 : 3;
  });
  const BoundStencil bound = bind();
  bound.tune(Stream{});
  EXPECT_EQ(threads_of(bound), 1024);
}

TEST_F(StencilTuning, AStepStartsFromTheGoldenResult) {
  folder.write("7984ba29d60ef504f34dbc3dae041506.tune", test_data("step_v1.tune"));
  EXPECT_EQ(threads_of(bind()), 512);
}

}  // namespace
}  // namespace kiln::test
