// Like sweeps.cpp, these run both on the GPU and in the emulation of it.

#include <fmt/format.h>

#include "stencil/loop_case.hpp"

namespace kiln::test {
namespace {

using enum LoopMethod;
using Loops = GpuTest;

const std::string wave =
    "next[0,0] = 1.5*u[0,0] - previous[0,0] + 0.1*(u[-1,0] + u[1,0] + u[0,-1] + u[0,2])";
const Feed three_levels{{"previous", "u"}, {"u", "next"}};

TEST_F(Loops, SweepsLeaveEachStateAtHomeWithItsOwnRimAfterAnyCount) {
  for (const std::string& text : {wave, wave + " + 0.1 * previous[-1,1]"}) {
    LoopCase<double> test{stream(), {text, three_levels, {7, 10}}};
    const TimeLoop loop{*test.bound, three_levels, {.plan = LoopPlan{sweeps}}};
    for (const int steps : {0, 1, 2, 3, 4, 5}) {
      test.expect_steps(steps, loop);
    }
  }
}

TEST_F(Loops, ALeapfrogNeedsOnlyTwoArrays) {
  const LoopPlan plan{fused, 2, {2, 32}};
  const Feed swap{{"previous", "u"}, {"u", "previous"}};
  LoopCase<double> in_place{stream(), {"previous" + wave.substr(4), swap, {7, 10}}};
  LoopCase<double> aliased{
      stream(),
      {.text = wave, .feed = three_levels, .shape = {7, 10}, .aliases = {{"next", "previous"}}}};
  for (const LoopOptions& options : {LoopOptions{.allocate = false}, LoopOptions{.plan = plan}}) {
    for (const int steps : {1, 2, 5}) {
      in_place.expect_steps(steps, TimeLoop{*in_place.bound, swap, options});
      aliased.expect_steps(steps, TimeLoop{*aliased.bound, three_levels, options});
    }
  }
}

TEST_F(Loops, ReductionsAndOtherOutputsAreThoseOfTheLastStep) {
  const Feed feed{{"u", "next"}};
  LoopCase<double> test{
      stream(),
      {"next[0] = (u[-1] + u[1]) * rate * 4\nslope[0] = u[1] - u[0]\ntotal += next[0]",
       feed,
       {40}}};
  test.expect_steps(6, TimeLoop{*test.bound, feed, {.plan = LoopPlan{resident, 4, {2, 32}}}});
  LoopCase<double> summing{stream(), {"next[0] = u[-1]\nseen[0] += u[0]", feed, {9}}};
  summing.expect_steps(5, TimeLoop{*summing.bound, feed});
  summing.expect_steps(5, TimeLoop{*summing.bound, feed, {.plan = LoopPlan{sweeps}}});
}

// The last column is moved back to end with the array, and the one before it then meets the rim.
TEST_F(Loops, PassesTestOnlyTheCellsThatCanBeAtASide) {
  const Feed feed{{"u", "next"}};
  const std::string sum = "next[0,0] = 0.3*u[0,-1] + 0.2*u[0,2] + 0.1*u[-1,0] + 0.3*u[1,1]";
  for (const Boundary rule : {Boundary::ghost, Boundary::mirror, Boundary::constant}) {
    const StencilOptions options{.boundary = rule, .boundary_value = 0.5};
    for (const std::int64_t width : {257, 507}) {
      LoopCase<double> test{stream(), {sum, feed, {6, width}, options}};
      test.expect_steps(2, TimeLoop{*test.bound, feed, {.plan = LoopPlan{fused, 2, {8, 32}}}});
    }
    LoopCase<float> test{stream(), {sum + " * u", feed, {37, 36}, options}};
    test.expect_steps(
        3, TimeLoop{*test.bound, feed, {.plan = LoopPlan{resident, 3, {{4, 4}, {8, 8}}}}});
  }
}

TEST_F(Loops, SumsInDoubleRestoreTheSidesOfAVolume) {
  const Feed feed{{"u", "next"}};
  const std::string sum =
      "next[0,0,0] = 0.3*u[0,0,-1] + 0.2*u[0,1,1] + 0.1*u[-1,0,0] + 0.3*u[1,-1,0] + 0.1*u";
  for (const unsigned cells : {2U, 4U}) {
    LoopCase<double> test{stream(), {sum, feed, {230, 21, 38}}};
    const TimeLoop loop{*test.bound, feed, {.plan = LoopPlan{fused, 3, {{cells, 2}, {8, 8}}}}};
    EXPECT_THAT(loop.source(stream().device()), HasSubstr("planes.restore_sides"));
    test.expect_steps(5, loop);
  }
}

TEST_F(Loops, ASourceIsInjectedBetweenSingleSteps) {
  const Buffer memory{stream(), std::vector<double>(12)};
  const BoundStencil shift = Stencil{"next[0] = u[-1]"}.bind(
      {{"u", ArrayView{memory, 6}}, {"next", ArrayView{memory.subspan(6), 6}}});
  const TimeLoop loop{shift, {{"u", "next"}}};
  run_kernels(shift, {}, [&] {
    for (const double source : {1, 2, 3}) {
      loop.advance(stream());
      fill(stream(), DeviceSpan{ArrayView<double>{loop.array("u")}.data() + 1, 1}, source);
    }
    loop.settle(stream());
  });
  EXPECT_THAT(Buffer(stream(), memory.subspan(0, 6)).to_vector(stream()),
              ElementsAre(0, 3, 2, 1, 0, 0));
}

/// Builds a random loop. Each seed is of the next kind, and together they cover every rule.
class RandomLoop : public GpuTest, public ::testing::WithParamInterface<unsigned> {
 protected:
  int pick(int low, int high) { return std::uniform_int_distribution{low, high}(random); }

  /// `@` becomes offsets of zero, and `#` random ones.
  std::string fill_in(std::string text) {
    const int reach = rank == 3 ? pick(2, 4) / 2 : pick(1, 3);
    const bool is_star = pick(0, 1) == 0;
    for (std::size_t at = 0; (at = text.find_first_of("@#")) != std::string::npos;) {
      std::vector<int> offsets(rank);
      const int chosen = pick(1, static_cast<int>(rank));
      for (int axis = 1; int& offset : offsets) {
        offset = text[at] == '#' && (axis++ == chosen || !is_star) ? pick(-reach, reach) : 0;
      }
      text.replace(at, 1, fmt::format("[{}]", fmt::join(offsets, ",")));
    }
    return text;
  }

  std::pair<std::string, Feed> pick_stencil() {
    const Feed pair{{"u", "next"}};
    switch (GetParam() % 6) {
      case 0:
      case 3:
        return {"next@ = 0.2*u# - u#*0.1 + rate*u# + 0.3*u@ + 0.15*u# + -0.1*u# + 0.2*u#", pair};
      case 1:
        return {
            "t = u# + u# - 2*u@\nnext@ = mask# ? u# : u@ + rate*kappa#*t + kappa@*(index(0) % "
            "3)/extent(0)",
            pair};
      case 2:
        return {"r = u@*v@**2\nun@ = (u# + u# + v#)/4 - rate*r\nvn@ = (v# + v#)/3 + rate*r",
                {{"u", "un"}, {"v", "vn"}}};
      case 4: return {"next@ = u@ - 0.5*previous# + rate*speed@*(u# + u# + u#)", three_levels};
      default: return {"fn@(0) = 0.5*(f#(1) + f#(0))\nfn@(1) = f#(0) * fixed#(1)", {{"f", "fn"}}};
    }
  }

  AxisBoundary pick_boundary(unsigned turn) {
    const auto rule = static_cast<Boundary>(turn % 6);
    const auto other = static_cast<Boundary>(pick(0, 5));
    return {rule, rule == Boundary::wrap || other == Boundary::wrap ? rule : other, 0.25, 0.75};
  }

  Arrangement pick_arrangement() {
    Arrangement arrangement;
    if (pick(0, 3) == 0) {
      arrangement = {{}, pick(1, 2), pick(0, 3), pick(0, 1), static_cast<unsigned>(pick(0, 7))};
    }
    for (std::size_t axis = 0; GetParam() % 5 == 2 && axis < rank; ++axis) {
      arrangement.fastest_first.push_back(axis);
    }
    return arrangement;
  }

  LoopPlan pick_plan(unsigned width) {
    // Three steps of three time levels can take more shared memory than a block has.
    const int depth = rank != 3 ? pick(2, 4) : std::min(pick(2, 3), GetParam() % 6 == 4 ? 2 : 3);
    if (rank == 3 || (rank == 2 && pick(0, 2) == 0)) {
      return {rank == 3 ? fused : resident, depth, {{width, rank == 3 ? pick(2, 4) : 4}, {16, 8}}};
    }
    const int stages = rank == 2 ? pick(1, 3) : 1;
    return {rank == 1 ? resident : fused,
            stages > 1 ? stages * pick(1, 2) : depth,
            {width * static_cast<unsigned>(pick(1, 3)), {32, stages}}};
  }

  template <class Real>
  void check() {
    const auto [text, feed] = pick_stencil();
    typename LoopCase<Real>::Setup setup{fill_in(text), feed, std::vector<std::int64_t>(rank)};
    setup.arrangement = pick_arrangement();
    const bool is_aligned = pick(0, 2) > 0;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      const bool is_x = axis == (setup.arrangement.fastest_first.empty() ? rank - 1 : 0);
      const int most = is_x ? (rank == 3 ? 70 : 200) : rank == 3 ? 24 : 30;
      setup.shape[axis] =
          pick(8, is_emulated() ? most : (rank == 3 ? 3 : 10) * most) & (is_aligned ? ~3 : ~0);
      setup.options.axes.push_back(pick_boundary(
          (GetParam() / 2) + (static_cast<unsigned>(axis) * (1 + (GetParam() / 12)))));
    }
    if (pick(0, 4) == 0) {
      setup.box = Box{std::vector<std::int64_t>(rank, 3), setup.shape};
      std::ranges::for_each(setup.box->end, [](std::int64_t& end) { end -= 3; });
    }
    const LoopPlan plan = pick_plan(16 / sizeof(Real));
    SCOPED_TRACE(to_string(plan));
    LoopCase<Real> test{stream(), setup};
    test.expect_steps(plan.depth + pick(1, plan.depth),
                      TimeLoop{*test.bound, feed, {.plan = plan}});
    if (!is_emulated()) {
      const int steps = pick(0, 20);
      test.expect_steps(steps, {}, [&] { test.bound->iterate(stream(), steps, setup.feed); });
    }
  }

  std::mt19937 random{GetParam()};
  std::size_t rank = GetParam() % 7 == 6 ? 1 : GetParam() / 3 % 2 + 2;
};

TEST_P(RandomLoop, EqualsAsManySingleSweeps) {
  GetParam() % 4 < 2 ? check<double>() : check<float>();
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomLoop, ::testing::Range(0U, is_emulated() ? 12U : 160U));

}  // namespace
}  // namespace kiln::test
