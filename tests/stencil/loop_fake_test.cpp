#include "helpers/fake_driver_test.hpp"

namespace kiln::test {
namespace {

using enum LoopMethod;
using ::testing::Field;

const std::string star = "next[0,0] = 0.2 * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] + u[0,0])";
const std::string wave = "next[0,0] = u[-1,0] + u[0,1] - previous[0,0]";
const Feed three_levels{{"previous", "u"}, {"u", "next"}};

/// Its arrays are addresses that nothing reads.
class Planner : public FakeDriverTest {
 protected:
  static ArrayView<float> array(std::size_t place, const Extents& shape) {
    return {std::bit_cast<float*>(place << 36), shape};
  }

  static BoundStencil bind(const std::string& text, const Extents& shape = {2048, 2048},
                           Boundary boundary = Boundary::wrap) {
    const Stencil stencil{text, {.boundary = boundary}};
    std::vector<StencilArgument> arguments;
    for (const std::string& name : stencil.fields()) {
      arguments.emplace_back(name, array(arguments.size() + 1, shape));
    }
    return stencil.bind(arguments);
  }

  static LoopMethod method(const BoundStencil& bound, const Feed& feed,
                           const LoopOptions& options = {}) {
    return TimeLoop{bound, feed, options}.plan(Device{0}).method;
  }
};

TEST_F(Planner, PicksTheMethodFromTheStencilAndTheSize) {
  EXPECT_EQ(method(bind(star, {8192, 8192}), pair), fused);
  EXPECT_EQ(method(bind(star, {128, 128}), pair), resident);
  const std::string far = "next[0,0,0] = u[-9,0,0] + u[0,9,0] + u[0,0,9] + u[0,-9,-9]";
  EXPECT_EQ(method(bind(far, {24, 24, 24}), pair), graph);
  EXPECT_EQ(method(bind(far, {512, 512, 512}), pair), sweeps);
}

TEST_F(Planner, AShortLoopGetsItsGraphsOnceItIsRepeated) {
  const Stream stream;
  const BoundStencil bound = bind(star, {64, 64});
  for (const int graphs : {0, 1, 2}) {
    bound.iterate(stream, 48, pair, {.plan = LoopPlan{graph}});
    EXPECT_EQ(fake::record().count("cuGraphLaunch"), graphs);
  }
}

TEST_F(Planner, APlanIsPrintedAndPinned) {
  const LoopPlan plan{fused, 8, {8, {32, 2}}};
  EXPECT_EQ(to_string(plan), "fused, depth 8, cells 8x1, threads 32x2, min_blocks 1");
  const TimeLoop loop{bind(star), pair, {.plan = plan}};
  EXPECT_EQ(loop.plan(Device{0}), plan);
  loop.iterate(Stream{}, 32);
  EXPECT_EQ(fake::record().launches.size(), 4);
  EXPECT_THAT(fake::record().launches, ::testing::Each(Field(&fake::Launch::symbol, "pass")));
  EXPECT_ERROR(ArgumentError, "is for device 0", loop.iterate(Stream{Device{1}}, 1));
  EXPECT_ERROR(ArgumentError, "cannot take -1 steps", loop.iterate(Stream{}, -1));
}

TEST_F(Planner, PassesAreDependentLaunchesFromHopperOn) {
  bind(star, {128, 128}).iterate(Stream{Device{0}}, 96, pair);
  EXPECT_THAT(fake::record().launches.back().attributes,
              ElementsAre(Field(&CUlaunchAttribute::id,
                                CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)));
  bind(star, {128, 128}).iterate(Stream{Device{1}}, 96, pair);
  EXPECT_EQ(fake::record().launches.back().symbol, "pass");
  EXPECT_THAT(fake::record().launches.back().attributes, IsEmpty());
}

TEST_F(Planner, ADependentPassOfOneWaveTakesAMultiprocessorForEachBlock) {
  const auto pass = [](int device, std::int64_t rows, Boundary boundary) {
    const LoopPlan plan{resident, 4, {{2, 2}, {32, 8}}};
    bind(star, {rows, 512}, boundary).iterate(Stream{Device{device}}, 8, pair, {.plan = plan});
    return fake::record().launches.back().config;
  };
  const unsigned half = 233472 / 2;
  const CUlaunchConfig one_wave = pass(0, 64, Boundary::reflect);
  ASSERT_THAT(one_wave.gridDimX, ::testing::AllOf(::testing::Gt(50), ::testing::Le(100)));
  EXPECT_EQ(one_wave.sharedMemBytes, half);
  const unsigned needed = pass(1, 64, Boundary::reflect).sharedMemBytes;
  EXPECT_LT(needed, half / 2);
  EXPECT_EQ(pass(0, 64, Boundary::wrap).sharedMemBytes, half);
  EXPECT_EQ(pass(0, 24, Boundary::reflect).sharedMemBytes, needed);
  EXPECT_EQ(pass(0, 256, Boundary::reflect).sharedMemBytes, needed);
}

TEST_F(Planner, RefusesAPlanThatCannotWork) {
  const auto pin = [](const LoopPlan& plan) { method(bind(star), pair, {.plan = plan}); };
  EXPECT_ERROR(ArgumentError, "depth must be 1 to 64", pin({fused, 0, {4, 32}}));
  EXPECT_ERROR(ArgumentError, "warps that divides", pin({fused, 3, {4, {32, 2}}}));
  EXPECT_ERROR(ArgumentError, "leaves a block none", pin({fused, 64, {4, 32}}));
  EXPECT_ERROR(ArgumentError, "shared memory", pin({resident, 2, {{8, 4}, {32, 32}}}));
}

TEST_F(Planner, TakesTheCallersSparesOrDoesWithout) {
  const BoundStencil bound = bind(wave);
  const LoopPlan plan{fused, 2, {4, 32}};
  EXPECT_EQ(method(bound, three_levels), fused);
  EXPECT_THAT(method(bound, three_levels, {.allocate = false}), ::testing::AnyOf(sweeps, graph));
  EXPECT_ERROR(ArgumentError, "needs 1 spare",
               method(bound, three_levels, {.plan = plan, .allocate = false}));

  const auto with_spare = [&](const AnyArrayView& spare) {
    bound.iterate(Stream{}, 8, three_levels, {plan, {spare}, false});
  };
  with_spare(array(9, {2048, 2048}));
  EXPECT_EQ(fake::record().launches.front().symbol, "pass");
  EXPECT_EQ(fake::record().count("cuMemAllocFromPoolAsync"), 0);
  EXPECT_ERROR(ArgumentError, "of the shape (2048, 2048)", with_spare(array(9, {2048, 2047})));
  EXPECT_ERROR(ArgumentError, "overlaps", with_spare(array(1, {2048, 2048})));
}

TEST_F(Planner, FallsBackToSweepsWithoutMemoryForASpare) {
  fake::record().device_memory = 1000;
  bind(wave).iterate(Stream{}, 12, three_levels);
  EXPECT_EQ(std::ranges::count(fake::record().launches, "sweep", &fake::Launch::symbol), 12);
}

TEST_F(Planner, ASingleStepIsOneDriverCall) {
  const Stream stream;
  const TimeLoop loop{bind(wave), three_levels};
  for (int step = 0; step < 6; ++step) {
    fake::record().calls.clear();
    loop.advance(stream);
  }
  EXPECT_THAT(fake::record().calls, ElementsAre(Field(&fake::Call::name, "cuLaunchKernelEx")));
}

TEST_F(Planner, ACapturedAdvanceLeavesTheStateWhereAReplayFindsIt) {
  const Stream stream;
  const TimeLoop loop{bind(star), pair};
  const void* const home = loop.array("u").address();
  loop.advance(stream);
  ASSERT_NE(loop.array("u").address(), home);
  EXPECT_ERROR(ArgumentError, "call settle before the capture",
               Graph::capture(stream, [&] { loop.advance(stream); }));
  EXPECT_ERROR(ArgumentError, "call settle before the capture",
               Graph::capture(stream, [&] { loop.settle(stream); }));
  loop.settle(stream);
  const Graph graph = Graph::capture(stream, [&] { loop.advance(stream); });
  EXPECT_EQ(loop.array("u").address(), home);
  loop.advance(stream);
  EXPECT_EQ(loop.array("u").address(), home);
}

TEST_F(Planner, AnotherLibrarysGraphKeepsTheSpares) {
  const Stream stream;
  {
    const TimeLoop loop{bind(wave), three_levels};
    loop.iterate(stream, 12);
    ASSERT_GT(MemoryPool{}.used(), 0);
    fake::set_capturing(stream.handle(), true);
    loop.iterate(stream, 12);
    fake::set_capturing(stream.handle(), false);
  }
  release_all();
  EXPECT_GT(MemoryPool{}.used(), 0);
  EXPECT_EQ(fake::record().count("cuLibraryUnload"), 0);
}

TEST_F(Planner, RefusesAFeedThatMakesNoSense) {
  const auto feed = [](const Feed& names) { return TimeLoop{bind(wave), names}; };
  EXPECT_ERROR(ArgumentError, "names nxt, which is no field", feed({{"u", "nxt"}}));
  EXPECT_ERROR(ArgumentError, "which no step changes", feed({{"next", "u"}}));
  EXPECT_ERROR(ArgumentError, "gives next to both", feed({{"u", "next"}, {"previous", "next"}}));
  EXPECT_ERROR(ArgumentError, "is empty", feed({}));
  EXPECT_ERROR(ArgumentError, "no state named next", feed(three_levels).array("next"));
}

TEST_F(Planner, StartsFromTheGoldenResultOfVersion1) {
  const TemporaryFolder folder;
  const ScopedVariable variable{"KILN_TUNING_DIR", folder.path()};
  const CapturedLog log;
  folder.write("2f238d3df01f550cb81793cf8ea93a50.tune", test_data("loop_v1.tune"));
  EXPECT_EQ(to_string(TimeLoop{bind(star, {60, 68}), pair}.plan(Device{0})),
            "resident, depth 24, cells 4x4, threads 16x16, min_blocks 1");
  EXPECT_EQ(log.count("by the tuned plan"), 1);
}

}  // namespace
}  // namespace kiln::test
