// What stages and functions mean, on numbers that can be checked by eye. Like sweeps.cpp, these run
// both on the GPU and in the emulation of it.

#include <map>

#include "stencil/sweep.hpp"

namespace kiln::test {
namespace {

using enum Boundary;
using Values = std::vector<double>;

class Stages : public GpuTest {
 protected:
  /// Binds each field of a one-dimensional text to an array of its own. Those not given are -1.
  BoundStencil bind(const std::string& text, const std::map<std::string, Values>& given,
                    const StencilOptions& options = {}, const BindOptions& bind_options = {}) {
    const Stencil stencil{text, options};
    std::vector<StencilArgument> arguments;
    for (const std::string& name : stencil.fields()) {
      const Values values =
          given.contains(name) ? given.at(name) : Values(given.begin()->second.size(), -1);
      arguments.emplace_back(name,
                             ArrayView{arrays_[name] = Buffer{stream(), values}, values.size()});
    }
    return stencil.bind(arguments, bind_options);
  }

  Values operator[](const std::string& name) const { return arrays_.at(name).to_vector(stream()); }

  /// What a text makes of "u" in "v".
  Values apply(const std::string& text, const Values& u, const StencilOptions& options = {}) {
    run_sweep(bind(text, {{"u", u}}, options), stream());
    return (*this)["v"];
  }

  void advance(const BoundStencil& bound, const TimeLoop& loop, int steps) {
    run_kernels(bound, loop.source(device()), [&] { loop.advance(stream(), steps); });
  }

 private:
  std::map<std::string, Buffer<double>> arrays_;
};

TEST_F(Stages, ATemporaryFollowsTheRuleAsAnArrayOfItWould) {
  const std::string text = "t = u[1] - u\nv[0] = t[-1] + 100 * t[1]";
  const Values u{1, 2, 4, 8};
  EXPECT_THAT(apply(text, u, {.boundary = wrap}), ElementsAre(193, 401, -698, 104));
  EXPECT_THAT(apply(text, u, {.boundary = nearest}), ElementsAre(201, 401, 2, 4));
  EXPECT_THAT(apply(text, u, {.boundary = constant, .boundary_value = 9}),
              ElementsAre(209, 401, 102, 904));
  EXPECT_THAT(apply(text, u, {.boundary = odd}), ElementsAre(199, 401, -1598, 1604));
}

TEST_F(Stages, UnderGhostTheBoxShrinksByTheWholeReach) {
  EXPECT_THAT(apply("t = u[1] - u\nv[0] = t[1] - t[-1]", {1, 2, 4, 8, 16}),
              ElementsAre(-1, 3, 6, -1, -1));
  EXPECT_THAT(apply("t = u[1] + index(0)\nv[0] = t[-1]", {1, 2, 4}), ElementsAre(0, 2, 5));
}

TEST_F(Stages, LaterStatementsReadNewValuesInTheBoxAndOldOnesOutsideIt) {
  run_sweep(
      bind("a[0] += b[1]\nb[0] = a[-1] + a[1]", {{"a", {1, 2, 3, 4}}, {"b", {10, 20, 30, 40}}}),
      stream());
  EXPECT_THAT((*this)["a"], ElementsAre(1, 32, 43, 4));
  EXPECT_THAT((*this)["b"], ElementsAre(10, 44, 36, 40));
}

TEST_F(Stages, ATemporaryKeepsWhatAFieldHeldWhenItWasAssigned) {
  EXPECT_THAT(apply("t = u\nu[0] = t[1]\nv[0] = 10 * t[-1] + u[-1]", {1, 2, 3}, {.boundary = wrap}),
              ElementsAre(31, 12, 23));
  EXPECT_THAT((*this)["u"], ElementsAre(2, 3, 1));
}

TEST_F(Stages, AnInputThatSharesAnOutputsArrayKeepsItsOldValues) {
  const Buffer memory{stream(), Values{1, 2, 3, 0, 0, 0}};
  const ArrayView shared{memory, 3};
  run_sweep(Stencil{"a[0] = 10 * old[0]\nv[0] = a[1] + old", {.boundary = wrap}}.bind(
                {{"a", shared}, {"old", shared}, {"v", ArrayView{memory.subspan(3), 3}}}),
            stream());
  EXPECT_THAT(memory.to_vector(stream()), ElementsAre(10, 20, 30, 21, 32, 13));
}

TEST_F(Stages, AFieldPassedWholeKeepsItsRuleAndAnExpressionHasTheTexts) {
  const StencilOptions options{.boundary = nearest, .boundaries = {{"u", {{odd}}}}};
  EXPECT_THAT(apply("left(f) = f[-1]\nv[0] = 100 * left(u) + left(u + 0)", {1, 2}, options),
              ElementsAre(-99, 101));
  EXPECT_THAT(apply("left(f) = f[-1]\nt = 2 * u\nv[0] = left(t) + u[0]", {1, 2},
                    {.boundaries = {{"t", {{constant, constant, 7}}}}}),
              ElementsAre(8, 4));
}

TEST_F(Stages, OddChangesTheSignAtEachReflection) {
  EXPECT_THAT(apply("v[0] = u[-3] + 10 * u[4]", {1, 2}, {.boundary = odd}), ElementsAre(12, 18));
}

TEST_F(Stages, FunctionsGiveSeveralValuesAndHideBuiltInOnes) {
  EXPECT_THAT(apply(R"(
      sin(x) = 2 * x
      order(a, b) = {
        a *= 1
        min(a, b),
        max(a, b)
      }
      low, high = order(u[0], 5 - u)
      v[0] = sin(low) +
             100 * high)",
                    {1, 3}),
              ElementsAre(402, 304));
}

TEST_F(Stages, CompoundAssignmentsAndTheNewFunctionsAreNumpys) {
  EXPECT_THAT(
      apply("t = u[0]; t += 1; t -= 3; t *= 6; t /= 4; v[0] -= t; v[0] *= 2; v[0] /= 8", {4}),
      ElementsAre(-1));
  EXPECT_THAT(apply("v[0] = max(u[0], 0, -u, 2) + 10 * min(u)", {-3, 1}), ElementsAre(-27, 12));
  const auto nan = ::testing::IsNan();
  EXPECT_THAT(apply("v[0] = sign(u[0])", {-3, 0, 0.5, NAN}), ElementsAre(-1, 0, 1, nan));
  EXPECT_THAT(apply("v[0] = clamp(u[0], -1, 2)", {-3, 0, 5, NAN}), ElementsAre(-1, 0, 2, nan));
}

TEST_F(Stages, AWholeTemporaryStaysExactInAnArray) {
  EXPECT_THAT(apply("t = 2**60 + index(0)\nv[0] = t[1] - 2**60 + 0 * u[0]", {0, 0, 0},
                    {.boundary = mirror}),
              ElementsAre(1, 2, 1));
}

TEST_F(Stages, FieldsUpdatedInPlaceNeedNoFeedAndAreAtHomeAfterEachCall) {
  const BoundStencil bound =
      bind("t = u\nu[0] = t[-1]", {{"u", {1, 2, 3, 4, 5, 6}}}, {.boundary = wrap});
  const TimeLoop loop{bound, {}, {.plan = LoopPlan{LoopMethod::resident, 4, {2, 32}}}};
  advance(bound, loop, 4);
  EXPECT_THAT((*this)["u"], ElementsAre(3, 4, 5, 6, 1, 2));
  advance(bound, loop, 5);
  EXPECT_THAT((*this)["u"], ElementsAre(4, 5, 6, 1, 2, 3));
}

TEST_F(Stages, AFieldThatFeedsAStateIsReadWithItsOwnRim) {
  const BoundStencil bound =
      bind("next[0] = u[0] + 1\nv[0] = next[-1]", {{"u", {10, 20, 30}}, {"next", {7, 0, 0}}});
  advance(bound, TimeLoop{bound, {{"u", "next"}}}, 2);
  EXPECT_THAT((*this)["u"], ElementsAre(10, 22, 32));
  EXPECT_THAT((*this)["v"], ElementsAre(-1, 7, 22));
}

TEST_F(Stages, AFusedSumWithScalarWeightsSeesThemChange) {
  const Buffer memory{stream(), std::vector<float>(2 * 8 * 8, 1)};
  const BoundStencil bound =
      Stencil{"next[0,0] = (s * (u[-1,0] + u[0,1]) + u[1,0]) / n", {.boundary = wrap}}.bind(
          {{"u", ArrayView{memory, {8, 8}}},
           {"next", ArrayView{memory.subspan(64), {8, 8}}},
           {"s", 2.5},
           {"n", 2}});
  const TimeLoop loop{bound, {{"u", "next"}}, {.plan = LoopPlan{LoopMethod::fused, 2, {4, 32}}}};
  ASSERT_THAT(loop.schedule(device()), HasSubstr("a running sum"));
  advance(bound, loop, 2);
  bound.set("n", 3);
  advance(bound, loop, 2);
  EXPECT_NEAR(memory.to_vector(stream())[9], 3 * 3 * 2 * 2, 1e-4);
}

}  // namespace
}  // namespace kiln::test
