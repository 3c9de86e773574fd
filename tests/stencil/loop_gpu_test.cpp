#include "stencil/loop_case.hpp"

namespace kiln::test {
namespace {

using LoopOnGpu = GpuTest;

const std::string wave =
    "next[0,0] = u[0,0] - 0.5*previous[0,0] + rate*(u[-1,0] + u[1,0] + u[0,-1] + u[0,1])\n"
    "total += next[0,0]";
const Feed three_levels{{"previous", "u"}, {"u", "next"}};

TEST_F(LoopOnGpu, AGraphTakesAnyCountOfSteps) {
  LoopCase<double> test{stream(), {wave, three_levels, {9, 21}}};
  const TimeLoop loop{*test.bound, three_levels, {.plan = LoopPlan{LoopMethod::graph}}};
  for (const int steps : {151, 50, 1, 97}) {
    test.expect_steps(steps, loop);
  }
}

TEST_F(LoopOnGpu, EveryMethodSeesAChangedScalar) {
  using enum LoopMethod;
  for (const LoopPlan& plan : {LoopPlan{sweeps}, LoopPlan{graph}, LoopPlan{resident, 8, {2, 32}}}) {
    const Buffer memory{stream(), std::vector<double>(8)};
    const BoundStencil bound = Stencil{"next[0] = u[0] + s"}.bind(
        {{"u", ArrayView{memory, 4}}, {"next", ArrayView{memory.subspan(4), 4}}, {"s", 1}});
    bound.iterate(stream(), 100, {{"u", "next"}}, {.plan = plan});
    bound.set("s", 1000);
    bound.iterate(stream(), 101, {{"u", "next"}}, {.plan = plan});
    EXPECT_EQ(memory.to_vector(stream())[3], 101'100) << to_string(plan);
  }
}

TEST_F(LoopOnGpu, IsCapturedInAGraphThatOutlivesIt) {
  const Buffer memory{stream(), std::vector<double>(12, 1)};
  const Graph graph = Graph::capture(stream(), [&] {
    Stencil{"next[0] = u[0] + previous[0]"}
        .bind({{"u", ArrayView{memory, 4}},
               {"previous", ArrayView{memory.subspan(4), 4}},
               {"next", ArrayView{memory.subspan(8), 4}}})
        .iterate(stream(), 5, three_levels);
  });
  graph.launch(stream());
  graph.launch(stream());
  EXPECT_EQ(memory.to_vector(stream())[0], 144);
}

TEST_F(LoopOnGpu, ACapturedAdvanceStepsAtEachReplay) {
  const Buffer memory{stream(), std::vector<double>(12, 1)};
  const TimeLoop loop{
      Stencil{"next[0] = u[0] + previous[0]"}.bind({{"u", ArrayView{memory, 4}},
                                                    {"previous", ArrayView{memory.subspan(4), 4}},
                                                    {"next", ArrayView{memory.subspan(8), 4}}}),
      three_levels};
  const Graph graph = Graph::capture(stream(), [&] { loop.advance(stream()); });
  for (int round = 0; round < 5; ++round) {
    graph.launch(stream());
    loop.advance(stream());
  }
  EXPECT_EQ(memory.to_vector(stream())[0], 144);
}

TEST_F(LoopOnGpu, APassWaitsForAKernelThatLetsItStartEarly) {
  const Kernel slow_fill = load(R"(
      __global__ void slow_fill(double* x, double value) {
      #if __CUDA_ARCH__ >= 900
        cudaTriggerProgrammaticLaunchCompletion();
      #endif
        for (const long long start = clock64(); clock64() - start < 2'000'000;) {}
        x[threadIdx.x] = value;
      })")
                               .kernel("slow_fill");
  const Buffer memory{stream(), std::vector<double>(96)};
  const ArrayView rate{memory.subspan(64), 32};
  const TimeLoop loop{
      Stencil{"next[0] = u[0] + rate[0]"}.bind({{"u", ArrayView{memory, 32}},
                                                {"next", ArrayView{memory.subspan(32), 32}},
                                                {"rate", rate}}),
      {{"u", "next"}},
      {.plan = LoopPlan{LoopMethod::resident, 4, {2, 32}}}};
  const auto work = [&](double value) {
    launch(stream(), {.block = 96}, slow_fill, memory, value);
    loop.iterate(stream(), 400);
  };
  for (const double value : {1, 2}) {  // The first time, the pass is late, as it must be compiled.
    work(value);
    EXPECT_EQ(memory.to_vector(stream())[5], 401 * value);
  }
  Graph::capture(stream(), [&] { work(3); }).launch(stream());
  EXPECT_EQ(memory.to_vector(stream())[5], 401 * 3);
}

TEST_F(LoopOnGpu, TuningKeepsTheStateAndTheNextLoopStartsTuned) {
  const TemporaryFolder folder;
  const ScopedVariable variable{"KILN_TUNING_DIR", folder.path()};
  LoopCase<float> test{stream(), {wave, three_levels, {150, 200}}};
  const TimeLoop loop{*test.bound, three_levels};
  std::vector<Trial> trials;
  test.expect_steps(1, {}, [&] {
    trials = loop.tune(stream(), {.budget = std::chrono::seconds{10}});
    loop.iterate(stream(), 1);
  });
  ASSERT_GT(std::ranges::count(trials, "", &Trial::problem), 1);
  EXPECT_EQ(to_string(loop.plan(device()).method), trials.front().variant.text("method"));
  test.expect_steps(37, loop);

  const CapturedLog log;
  const TimeLoop next{*test.bound, three_levels};
  EXPECT_EQ(next.plan(device()), loop.plan(device()));
  EXPECT_EQ(log.count("by the tuned plan"), 1);
  EXPECT_THAT(next.tune(stream()), IsEmpty());
}

}  // namespace
}  // namespace kiln::test
