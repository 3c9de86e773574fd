#include <complex>

#include "helpers/fake_driver_test.hpp"

namespace kiln::test {
namespace {

using ::testing::Contains;
using enum LoopMethod;

const std::string heated = R"(next[0,0] = (u[-1,0] + u[1,0] + u[0,-1] + u[0,1]) / 4
next[heaters] += power[step()]
reading[step()] = next[probes])";

/// Its arrays are addresses that nothing reads.
class PointArguments : public FakeDriverTest {
 protected:
  using Arrays = std::map<std::string, AnyArrayView>;

  template <class T = float>
  AnyArrayView array(const Extents& shape) {
    return ArrayView<T>{std::bit_cast<T*>(++count_ << 36), shape};
  }

  /// `changes` take the place of the usual arrays.
  BoundStencil bind(Arrays changes = {}, const std::string& text = heated) {
    return bind(std::move(changes), Stencil{text});
  }

  BoundStencil bind(Arrays changes, const Stencil& stencil) {
    changes.insert({{"u", array({512, 512})},
                    {"next", array({512, 512})},
                    {"heaters", array<int>({3, 2})},
                    {"probes", array({5, 2})},
                    {"power", array({100})},
                    {"reading", array({100, 5})}});
    std::vector<StencilArgument> arguments;
    for (const auto& [name, view] : changes) {
      if (stencil.text().find(name) != std::string::npos) {
        arguments.emplace_back(name, view);
      }
    }
    return stencil.bind(arguments);
  }

  static std::vector<std::string> launched() {
    std::vector<std::string> symbols;
    for (const fake::Launch& launch : std::exchange(fake::record().launches, {})) {
      symbols.push_back(launch.symbol);
    }
    return symbols;
  }

  Stream stream_;

 private:
  std::size_t count_ = 0;
};

TEST_F(PointArguments, TheirNamesAreListed) {
  const Stencil stencil{heated + "\nenergy[step()] += next**2"};
  EXPECT_THAT(stencil.fields(), ElementsAre("next", "u"));
  EXPECT_THAT(stencil.series(), ElementsAre("power", "reading", "energy"));
  EXPECT_THAT(stencil.output_series(), ElementsAre("reading", "energy"));
  EXPECT_THAT(stencil.points(), ElementsAre("heaters", "probes"));
  EXPECT_THAT(stencil.reductions(), ElementsAre("energy"));
  EXPECT_THAT(stencil.ir(),
              AllOf(HasSubstr("= series power : real"), HasSubstr("at heaters : real"),
                    HasSubstr("row reading %"), HasSubstr("reduce energy[step] add")));
}

TEST_F(PointArguments, ATextThatMisusesThemIsRefusedAtItsPlace) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"u[s] += u",
       "2:1: u takes one number, or one for each point, but this has one for each cell"},
      {"u[s] += u[r]", "2:1: this statement has the points s and r"},
      {"u[s] *= 2", "2:1: points take =, += or -=, but not *="},
      {"v[0] = u[s]",
       "2:1: v takes a value for each cell, but this has one for each of the points s"},
      {"total += u[s]", "2:1: total takes a value for each cell"},
      {"w[step()] = u", "or reduce it with +=, min= or max="},
      {"w[step()] = 1; w[step()] = 2", "2:16: the series w is written twice"},
      {"w[step()] += u; w[step()] = 2", "2:17: the series w is written twice"},
      {"w[step()] = 1; v[0] = w[step()]", "2:23: the series w is written on line 2"},
      {"w[step()] *= 2", "2:1: a series takes =, +=, min= or max=, but not *="},
      {"w[step()](1) = 2", "2:1: w has no components"},
      {"u[s] += w[step]", "a series is indexed by step()"},
      {"v[0] = w[step() - 1]", "a series is indexed by nothing else"},
      {"v[0] = w[step()] + w", "2:20: w is no series here"},
      {"v[0] = u[step()]", "2:8: u is a series here, but is a field on line 1"},
      {"v[0] = step(1)", "step takes 0 arguments, but has 1"},
      {"t = 2 * u; w[step()] = t[s]", "2:24: only a field can be read at points"},
      {"t = u[s]; v[0] = t[1]", "2:18: t has a value for each point, so it takes no offsets"},
      {"v[0] = k; u[k] += 1", "2:13: k is a set of points here but a scalar"},
      {"f(p) = u[p]; w[step()] = f(s)", "cannot be a function's own name"}};
  for (const auto& [text, message] : cases) {
    EXPECT_ERROR(StencilError, message, Stencil{"u[0] += 1\n" + text});
  }
  EXPECT_ERROR(StencilError, "the count of axes is not known", Stencil{"u[s] += 1"});
}

TEST_F(PointArguments, ArraysThatDoNotSuitAreRefused) {
  const AnyArrayView shared = array({512, 512});
  const std::vector<std::pair<Arrays, std::string>> cases{
      {{{"heaters", array<int>({2, 3})}},
       "the points heaters have the shape (2, 3), but need (count, 2)"},
      {{{"heaters", array<int>({2})}}, "but need (count, 2)"},
      {{{"heaters", array<int>({3, 1})}}, "but need (count, 2)"},
      {{{"heaters", array<bool>({3, 2})}}, "must be integers, float32 or float64"},
      {{{"power", array({100, 4})}},
       "the series power has the shape (100, 4), but needs (steps,) or (steps, 3)"},
      {{{"reading", array({100})}}, "but needs (steps, 5)"},
      {{{"reading", array<const float>({100, 5})}}, "its array is read-only"},
      {{{"u", shared}, {"reading", AnyArrayView{shared.address(), shared.element(), {100, 5}}}},
       "reading overlaps u"},
      {{{"next", array({3, 512, 512})}, {"reading", array({3, 100, 5})}, {"power", array({3, 3})}},
       "whose last axis could be that of the steps or that of the points"},
      {{{"next", array({3, 512, 512})}}, "but needs (steps, 5), after the batch's axes (3"}};
  for (const auto& [changes, message] : cases) {
    EXPECT_ERROR(StencilError, message, bind(changes));
  }
  EXPECT_ERROR(StencilError, "keeps a reduction, so it must be real",
               bind({{"reading", array<std::complex<float>>({9})}}, "reading[step()] += u[0,0]"));
  EXPECT_ERROR(StencilError, "one between cells cannot be assigned to",
               bind({}, "next[0,0] = u[0,1]; next[probes] = 1"));
  EXPECT_ERROR(
      ArgumentError, "changes u, whose array holds a series or points",
      bind({{"u", shared}, {"power", AnyArrayView{shared.address(), shared.element(), {9}}}})
          .iterate(stream_, 1, pair));
}

TEST_F(PointArguments, ASeriesThatIsTooShortIsRefusedBeforeAnythingRuns) {
  const BoundStencil bound = bind({}, heated + "\nchange max= abs(next - u)");
  EXPECT_ERROR(ArgumentError,
               "the series power has 100 rows, but the steps 0 to 100 would be taken",
               bound.iterate(stream_, 101, pair));
  EXPECT_ERROR(ArgumentError, "the steps -1 to 0",
               bound.iterate(stream_, 2, pair, {.first_step = -1}));
  EXPECT_ERROR(ArgumentError, "has 100 rows",
               bound.iterate_until(stream_, 101, {{{"change", 1}}, 1}, pair));
  bound.set_first_step(100);
  EXPECT_ERROR(ArgumentError, "but step 100 would be taken", bound.run(stream_));
  EXPECT_THAT(launched(), ElementsAre());
  const TimeLoop loop{bound, pair, {.first_step = 90}};
  loop.advance(stream_, 10);
  EXPECT_ERROR(ArgumentError, "but step 100 would be taken", loop.advance(stream_));
  EXPECT_EQ(loop.next_step(), 100);
}

TEST_F(PointArguments, PassesShareTheKernelsBeforeAndAfterThem) {
  const TimeLoop loop{bind(), pair, {.plan = LoopPlan{fused, 8}}};
  EXPECT_THAT(loop.schedule(stream_.device()), HasSubstr("a running sum"));
  loop.advance(stream_, 32);
  EXPECT_THAT(launched(), ElementsAre("order_1", "order_1", "order_2", "order_2", "before_1",
                                      "pass", "pass", "pass", "pass", "after_1"));
  EXPECT_EQ(TimeLoop(bind({{"u", array({8192, 8192})}, {"next", array({8192, 8192})}}), pair)
                .plan(stream_.device())
                .method,
            fused);
}

TEST_F(PointArguments, ASourceThatDependsOnTheStateIsNotFused) {
  const BoundStencil bound = bind({}, "next[0,0] = u[0,1]; next[heaters] += u[heaters]");
  EXPECT_ERROR(ArgumentError, "what next takes at heaters depends on a field that changes",
               bound.iterate(stream_, 8, pair, {.plan = LoopPlan{fused, 4}}));
  bound.run(stream_);
  EXPECT_THAT(launched(), ElementsAre("order_1", "sweep_1", "points_2"));
}

TEST_F(PointArguments, NewPositionsAndCountsCauseNoCompile) {
  const Stencil stencil{heated};
  bind({}, stencil).iterate(stream_, 50, pair);
  const CapturedLog log;
  const int loads = fake::record().count("cuLibraryLoadData");
  bind({{"heaters", array<int>({900, 2})},
        {"power", array({60, 900})},
        {"probes", array({1, 2})},
        {"reading", array({60})}},
       stencil)
      .iterate(stream_, 50, pair);
  EXPECT_EQ(log.count("running NVRTC"), 0);
  EXPECT_EQ(fake::record().count("cuLibraryLoadData"), loads);
}

TEST_F(PointArguments, WhatAReplayWouldGetWrongCannotBeCaptured) {
  const BoundStencil bound = bind({}, heated + "\nchange max= abs(next - u)");
  const TimeLoop loop{bound, pair};
  bound.iterate(stream_, 4, pair);
  fake::set_capturing(stream_.handle(), true);
  EXPECT_ERROR(ArgumentError, "the replays of a graph would not", loop.iterate(stream_, 4));
  EXPECT_ERROR(ArgumentError, "cannot be captured",
               loop.iterate_until(stream_, 4, {{{"change", 1}}}));
  launched();
  bound.iterate(stream_, 4, pair);
  EXPECT_THAT(launched(), Contains("order_1"));
  fake::set_capturing(stream_.handle(), false);
  fake::destroy_graphs();
}

TEST_F(PointArguments, UntilNeedsAReduction) {
  const BoundStencil bound = bind({}, "next[0,0] = u[0,1]; change max= abs(next - u)");
  const auto until = [&](const Until& bounds) {
    return bound.iterate_until(stream_, 9, bounds, pair);
  };
  EXPECT_ERROR(ArgumentError, "until names u, which is no reduction", until({{{"u", 1}}}));
  EXPECT_ERROR(ArgumentError, "its bound is NaN", until({{{"change", std::nan("")}}}));
  EXPECT_ERROR(ArgumentError, "at least one step between", until({{{"change", 1}}, 0}));
  EXPECT_ERROR(ArgumentError, "needs a reduction", until({}));
}

TEST_F(FakeDriverTest, AKernelAtPointsOverlapsOnlyAnotherOfItsOwnStep) {
  Stencil{"u[at] += 1; v[0] = u[1]; v[at] += 1"}
      .bind({{"u", ArrayView{std::bit_cast<float*>(1UL << 36), 64}},
             {"v", ArrayView{std::bit_cast<float*>(2UL << 36), 64}},
             {"at", ArrayView{std::bit_cast<int*>(3UL << 36), 2}}})
      .run(Stream{});
  std::vector<std::string> dependent;
  for (const fake::Launch& launch : fake::record().launches) {
    dependent.insert(dependent.end(), launch.attributes.size(), launch.symbol);
  }
  EXPECT_THAT(dependent, ElementsAre("sweep_2", "points_3"));
}

}  // namespace
}  // namespace kiln::test
