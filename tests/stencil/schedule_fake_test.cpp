// What the scheduler decides, and what happens when a plan fails.

#include "helpers/fake_driver_test.hpp"
#include "stencil/run/plan_study.hpp"

namespace kiln::test {
namespace {

using enum LoopMethod;
using enum Placement;

const std::string lap = "lap(f) = f[-1,0] + f[1,0] + f[0,-1] + f[0,1] - 4*f\n";
const std::string biharmonic = lap + "t = lap(u)\nnext[0,0] = u - 0.01 * lap(t)";
const std::string in_place = lap + "t = u**3 - lap(u)\nu[0,0] += 0.01 * lap(t)";

/// Its arrays are addresses that nothing reads.
class Scheduler : public FakeDriverTest {
 protected:
  ArrayView<float> array(std::size_t place) const {
    return {std::bit_cast<float*>(place << 36), shape};
  }

  BoundStencil bind(const std::string& text, const BindOptions& options = {},
                    Boundary boundary = Boundary::wrap) const {
    const Stencil stencil{text, {.boundary = boundary}};
    std::vector<StencilArgument> arguments;
    for (const std::string& name : stencil.fields()) {
      arguments.emplace_back(name, array(arguments.size() + 1));
    }
    for (const std::string& name : stencil.scalars()) {
      arguments.emplace_back(name, 0.25);
    }
    return stencil.bind(arguments, options);
  }

  static std::vector<std::string> launched() {
    std::vector<std::string> names;
    std::ranges::transform(fake::record().launches, std::back_inserter(names),
                           &fake::Launch::symbol);
    return names;
  }

  Extents shape{4096, 4096};
};

TEST_F(Scheduler, RecomputesWhatIsCheapWhereThatIsExact) {
  EXPECT_EQ(bind(biharmonic).schedule(), R"(plan sweeps
  scratch arrays: 0
  t: recomputed
  sweep, cells 4x4, threads 32x4, min_blocks 4
    reads u
    writes next
)");
}

TEST_F(Scheduler, KeepsOnTheChipWhatCannotBeRecomputed) {
  EXPECT_THAT(bind(biharmonic, {}, Boundary::reflect).schedule(), ::testing::EndsWith(R"(
  scratch arrays: 0
  t: on_chip
  pass_1
    reads u
    writes next
    at lag 1: t
    at lag 2: the results
)"));
}

TEST_F(Scheduler, StoresWhatIsPinnedSoOverTheCellsThatAreNeeded) {
  EXPECT_EQ(bind(biharmonic, {.placements = {{"t", stored}}}, Boundary::ghost).schedule(),
            R"(plan sweeps
  scratch arrays: 1
  t: stored
  sweep_1, cells 4x4, threads 32x4, min_blocks 4, from (1, 1) to (4095, 4095)
    reads u
    writes stored.t
  sweep_2, cells 4x4, threads 32x4, min_blocks 4
    reads u, stored.t
    writes next
)");
}

TEST_F(Scheduler, HandsOnOneValueInPlaceOfThreeFieldsThatBothSweepsWouldRead) {
  const std::string text =
      "t = a[0,0] * b[0,0] * c[0,0]; v[0,0] = t; own = a + b - c\nw[0,0] = own + t[1,0]";
  EXPECT_THAT(bind(text, {.placements = {{"t", stored}}}).schedule(),
              ::testing::EndsWith("    reads stored.t, stored.own\n    writes w\n"));
}

TEST_F(Scheduler, HalfStepsUpdateInPlaceWithNoScratch) {
  const BoundStencil bound =
      bind("a[0,0] += b[1,0]\nc[0,0] += b[0,1]\nb[0,0] += a[-1,0] + c[0,-1]", {.allocate = false});
  bound.run(Stream{});
  EXPECT_THAT(launched(), ElementsAre("sweep_1", "sweep_2"));
}

TEST_F(Scheduler, HandsAScratchArrayOnOnceItHasBeenRead) {
  std::string text = "t = u[0,0]\n";
  for (int stage = 0; stage < 9; ++stage) {
    text += "t = t[1,0] + t[0,1]\n";
  }
  EXPECT_THAT(bind(text + "v[0,0] = t", {.plan = LoopPlan{}}, Boundary::mirror).schedule(),
              HasSubstr("scratch arrays: 2\n"));
}

TEST_F(Scheduler, FusesStagesAndStepsInOneMarch) {
  const TimeLoop loop{bind(in_place), {}, {.plan = LoopPlan{fused, 4, {4, 32}}}};
  EXPECT_EQ(loop.schedule(Device{0}), R"(plan fused, depth 4, cells 4x1, threads 32x1, min_blocks 1
  t: on_chip
  pass
    reads u
    writes u
    at lag 1: t
    at lag 2: the results
)");
  loop.iterate(Stream{}, 12);
  EXPECT_THAT(launched(), ElementsAre("pass", "pass", "pass", "transfer"));
}

TEST_F(Scheduler, ThePlanThatItPrintsCanBePinned) {
  const BoundStencil planned = bind(biharmonic, {}, Boundary::reflect);
  EXPECT_EQ(bind(biharmonic, {.plan = planned.plan()}, Boundary::reflect).source(),
            planned.source());
  const TimeLoop loop{bind(in_place)};
  EXPECT_EQ(TimeLoop(bind(in_place), {}, {.plan = loop.plan(Device{0})}).source(Device{0}),
            loop.source(Device{0}));
}

TEST_F(Scheduler, APinnedPassWithNoTilingGetsThePlanners) {
  const LoopPlan plan = TimeLoop{bind(in_place), {}, {.plan = LoopPlan{fused, 5}}}.plan(Device{0});
  EXPECT_EQ(plan.depth, 5);
  EXPECT_EQ(plan.tiling.threads, Dim3{32});
  EXPECT_EQ(bind(biharmonic, {.plan = LoopPlan{resident}}).plan().method, resident);
}

TEST_F(Scheduler, RefusesPinsThatCannotWork) {
  EXPECT_ERROR(ArgumentError, "name x, but the intermediates are t",
               bind(biharmonic, {.placements = {{"x", stored}}}));
  EXPECT_ERROR(ArgumentError, "t cannot be recomputed",
               bind(biharmonic, {.placements = {{"t", recomputed}}}, Boundary::odd));
  EXPECT_ERROR(ArgumentError, "sweeps keep nothing on the chip",
               bind(biharmonic, {.plan = LoopPlan{}, .placements = {{"t", on_chip}}}));
  EXPECT_ERROR(ArgumentError, "is for a time loop",
               bind(biharmonic, {.plan = LoopPlan{fused, 2, {4, 32}}}));
  const TimeLoop loop{
      bind(in_place, {.placements = {{"t", stored}}}), {}, {.plan = LoopPlan{fused, 2, {4, 32}}}};
  EXPECT_ERROR(ArgumentError, "an intermediate is placed in an array", loop.plan(Device{0}));
}

TEST_F(Scheduler, TakesScratchFromTheSparesAndThenAllocates) {
  EXPECT_ERROR(ArgumentError, "needs 1 spare array, and may not allocate",
               bind(in_place, {.allocate = false}).run(Stream{}));
  EXPECT_ERROR(ArgumentError, "overlaps", bind(in_place, {.spares = {array(1)}}));
  EXPECT_ERROR(ArgumentError, "of the shape (4096, 4096)",
               bind(in_place, {.spares = {ArrayView{array(9).data(), {8, 8}}}}));
  bind(in_place, {.spares = {array(9)}, .allocate = false}).run(Stream{});
  bind(in_place).iterate(Stream{}, 13, {}, {.spares = {array(9)}, .allocate = false});
  EXPECT_EQ(fake::record().count("cuMemAllocFromPoolAsync"), 0);
  const BoundStencil bound = bind(in_place);
  bound.run(Stream{});
  bound.run(Stream{});
  EXPECT_EQ(fake::record().count("cuMemAllocFromPoolAsync"), 1);
}

TEST_F(Scheduler, ALoopThatLacksScratchForItsLastStepIsRefusedBeforeItsFirst) {
  const TimeLoop loop{
      bind(biharmonic + "\ntotal += t[0,1]", {}, Boundary::reflect), pair, {.allocate = false}};
  EXPECT_ERROR(ArgumentError, "needs 1 spare array", loop.iterate(Stream{}, 48));
  EXPECT_THAT(launched(), IsEmpty());
}

TEST_F(Scheduler, AnotherLibrarysGraphKeepsTheScratch) {
  const Stream stream;
  fake::set_capturing(stream.handle(), true);
  bind(in_place).run(stream);
  fake::set_capturing(stream.handle(), false);
  release_all();
  EXPECT_GE(MemoryPool{}.used(), 4096 * 4096 * 4);
}

TEST_F(Scheduler, EqualSumsGetEqualPlansHoweverTheyAreSpelled) {
  const std::vector<std::vector<std::string>> families{
      {"next[0,0] = 0.25*u[-1,0] + 0.25*u[1,0] + 0.25*u[0,-1] + 0.25*u[0,1]",
       "next[0,0] = 0.25 * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1])",
       "next[0,0] = (u[-1,0] + u[1,0] + u[0,-1] + u[0,1]) / 4",
       "next[0,0] = s * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1])",
       "a = u[-1,0] + u[1,0]; b = u[0,-1] + u[0,1]; next[0,0] = (a + b) / 4",
       "mean(a, b) = (a + b) / 2\nnext[0,0] = mean(mean(u[-1,0], u[1,0]), mean(u[0,-1], u[0,1]))",
       "t = u[-1,0] + u[0,-1]; next[0,0] = (t + t[1,1]) / 4"},
      {"next[0,0] = 0.6*u + 0.1*u[-1,0] + 0.1*u[1,0] + 0.1*u[0,-1] + 0.1*u[0,1]",
       "next[0,0] = (6*u + u[-1,0] + u[1,0] + u[0,-1] + u[0,1]) / 10",
       lap + "next[0,0] = u + 0.1 * lap(u)", lap + "next[0,0] = u + dt * lap(u)"},
      {"next[0,0] = u**3 + 0.2*u[-1,0] + 0.2*u[1,0] + 0.2*u[0,-1] + 0.2*u[0,1]",
       "next[0,0] = u**3 + (u[-1,0] + u[1,0] + u[0,-1] + u[0,1]) / 5"}};
  for (const int size : {128, 1000, 8192}) {
    shape = {size, size};
    const auto plan_of = [&](const std::string& text) {
      return to_string(detail::PlanStudy{bind(text), pair}.rank({}).front().plan);
    };
    for (const std::vector<std::string>& family : families) {
      for (const std::string& text : family) {
        EXPECT_EQ(plan_of(text), plan_of(family[0])) << text;
      }
    }
  }
  const LoopPlan flat = TimeLoop{bind(families[0][0]), pair}.plan(Device{0});
  for (const std::string& text : std::span{families[0]}.first(3)) {
    EXPECT_EQ(TimeLoop(bind(text), pair).plan(Device{0}), flat) << text;
  }
  for (const std::string& text : families[0]) {
    EXPECT_THAT(TimeLoop(bind(text), pair, {.plan = flat}).schedule(Device{0}),
                HasSubstr("a running sum"))
        << text;
  }
}

TEST_F(Scheduler, APassThatCannotBeLaunchedGivesWayToTheNextWithOneWarning) {
  const CapturedLog log;
  const TimeLoop loop{bind(in_place)};
  const LoopPlan first = loop.plan(Device{0});
  fake::record().failures["cuLaunchKernelEx"] = CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  loop.iterate(Stream{}, 48);
  EXPECT_NE(loop.plan(Device{0}), first);
  EXPECT_EQ(std::ranges::count(launched(), "pass"), 48 / loop.plan(Device{0}).depth);
  EXPECT_EQ(log.count("the plan \"" + to_string(first) + "\" failed"), 1);
}

TEST_F(Scheduler, FallsBackDownToSweepsWithOneWarning) {
  const CapturedLog log;
  fake::record().on_launch = [](const fake::Launch& launch, void**) {
    if (launch.symbol == "pass") {
      compile("#error refused");  // As if its code had not compiled.
    }
  };
  const TimeLoop loop{bind(in_place)};
  loop.iterate(Stream{}, 7);
  EXPECT_EQ(loop.plan(Device{0}).method, sweeps);
  EXPECT_EQ(std::ranges::count(launched(), "sweep_2"), 7);
  EXPECT_EQ(log.count("failed, so a slower one is used"), 1);
}

TEST_F(Scheduler, ARunFallsBackBeforeItHasWrittenAnything) {
  const CapturedLog log;
  const BoundStencil bound = bind(biharmonic, {}, Boundary::reflect);
  fake::record().failures["cuLaunchKernel"] = CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  bound.run(Stream{});
  EXPECT_EQ(bound.plan().method, sweeps);
  EXPECT_THAT(launched(), ElementsAre("sweep_1", "sweep_2"));
  EXPECT_EQ(log.count("failed, so a slower one is used"), 1);
}

TEST_F(Scheduler, APinnedPlanThatFailsIsAnError) {
  fake::record().failures["cuLaunchKernelEx"] = CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  EXPECT_THROW(bind(in_place).iterate(Stream{}, 8, {}, {.plan = LoopPlan{fused, 4, {4, 32}}}),
               Error);
}

TEST_F(Scheduler, TakesTheStepsOfAWaveOnMillionsOfCellsByItsFirstPlan) {
  const CapturedLog log;
  std::vector<StencilArgument> arguments;
  for (const char* name : {"next", "u", "before"}) {
    arguments.emplace_back(
        name, ArrayView{std::bit_cast<double*>((arguments.size() + 1) << 36), 3'000'020});
  }
  const TimeLoop loop{Stencil{"next[0] = 2*u - before[0] + 0.25*(u[-1] - 2*u + u[1])",
                              {.boundary = Boundary::nearest}}
                          .bind(arguments),
                      {{"before", "u"}, {"u", "next"}}};
  loop.iterate(Stream{}, 128);
  EXPECT_EQ(std::ranges::count(launched(), "pass"), 128 / loop.plan(Device{0}).depth);
  EXPECT_EQ(log.count("failed"), 0);
}

}  // namespace
}  // namespace kiln::test
