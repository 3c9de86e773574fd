// Steps, series and points, against values worked out here. Like sweeps.cpp, these run on the GPU
// and in the emulation of it.

#include <numeric>

#include "stencil/sweep.hpp"

namespace kiln::test {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsNan;
using enum LoopMethod;

const Feed pair{{"u", "next"}};

class Points : public GpuTest {
 protected:
  template <class T>
  Buffer<T> upload(const std::vector<T>& values) {
    return {stream(), values};
  }

  Buffer<float> filled(std::size_t count, float value) { return upload(std::vector(count, value)); }

  void iterate(const BoundStencil& bound, const TimeLoop& loop, std::int64_t steps) {
    run_kernels(bound, loop.source(stream().device()), [&] { loop.iterate(stream(), steps); });
  }
};

TEST_F(Points, InterpolateAndSpreadMultilinearly) {
  const Buffer u = upload<float>({0, 1, 2, 10, 11, 12, 20, 21, 22});
  const Buffer positions = upload<double>({0.25, 1.5, 2, 2});
  const Buffer values = filled(2, 0);
  const Stencil stencil{"here = u[0,0]; values[step()] = u[at]; u[at] += 8"};
  run_sweep(stencil.bind({{"u", ArrayView{u, {3, 3}}},
                          {"at", ArrayView{positions, {2, 2}}},
                          {"values", ArrayView{values, {1, 2}}}}),
            stream());
  EXPECT_THAT(values.to_vector(stream()), ElementsAre(4, 22));
  EXPECT_THAT(u.to_vector(stream()), ElementsAre(0, 4, 5, 10, 12, 13, 20, 21, 30));
}

TEST_F(Points, OutsideTheBoxWriteNothingAndOutsideTheArrayReadNaN) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Buffer positions =
      upload<double>({0.5, 14.5, -0.001, 15.001, -1e300, 1e19, infinity, std::nan("")});
  const Stencil stencil{"next[0] = (u[-1] + u[1]) / 2; next[at] += 5; seen[step()] = next[at]"};
  for (const LoopPlan& plan : {LoopPlan{sweeps}, LoopPlan{resident, 2}}) {
    const Buffer memory = filled(96, 3);
    const Buffer seen = filled(16, 0);
    const ArrayView next{memory.subspan(64, 16), {16}};
    fill(stream(), memory.subspan(64, 16), 100.0F);  // Its rim is not the one that counts.
    const BoundStencil bound = stencil.bind({{"u", ArrayView{memory.subspan(16, 16), {16}}},
                                             {"next", next},
                                             {"at", ArrayView{positions, {8}}},
                                             {"seen", ArrayView{seen, {2, 8}}}});
    iterate(bound, {bound, pair, {.plan = plan}}, 2);
    std::vector<float> all = memory.to_vector(stream());
    all.erase(all.begin() + 64, all.begin() + 80);
    EXPECT_THAT(all, Each(3));
    const std::vector<float> rows = seen.to_vector(stream());
    EXPECT_THAT(std::span{rows}.last(8),
                ElementsAre(3, 3, IsNan(), IsNan(), IsNan(), IsNan(), IsNan(), IsNan()));
  }
}

TEST_F(Points, ThatCoincideAddInTheirOrderAndTheLastIsAssigned) {
  const std::int64_t count = is_emulated() ? 5000 : 1'000'000;
  constexpr std::int64_t cells = 997;
  std::mt19937 random{1};
  std::vector<int> places;
  std::vector<float> amounts;
  std::vector<float> sums(cells);
  std::vector<float> lasts(cells);
  for (std::int64_t point = 0; point < count; ++point) {
    const std::size_t cell = random() % cells;
    places.push_back(static_cast<int>(cell));
    amounts.push_back(
        std::ldexp(static_cast<float>(random() % 999) - 499, static_cast<int>(random() % 40)));
    sums[cell] += lasts[cell] = amounts.back();
  }
  const Buffer at = upload(places);
  const Buffer amount = upload(amounts);
  const Buffer sum = filled(cells, 0);
  const Buffer last = filled(cells, 0);
  const Stencil stencil{"here = sum[0]; sum[at] += amount[step()]; last[at] = amount[step()]"};
  run_sweep(stencil.bind({{"sum", ArrayView{sum, {cells}}},
                          {"last", ArrayView{last, {cells}}},
                          {"at", ArrayView{at, {count, 1}}},
                          {"amount", ArrayView{amount, {1, count}}}}),
            stream());
  EXPECT_EQ(sum.to_vector(stream()), sums);
  EXPECT_EQ(last.to_vector(stream()), lasts);
}

TEST_F(Points, MayBeMovedBetweenCallsOrBeNone) {
  const Stencil stencil{"u[0,0] *= 2; u[at] += 1; seen[step()] = u[at]"};
  for (const std::int64_t count : {1, 0}) {
    const Buffer u = filled(64, 0);
    const Buffer at = upload<int>({1, 2});
    const Buffer seen = filled(4, 0);
    const BoundStencil bound = stencil.bind({{"u", ArrayView{u, {8, 8}}},
                                             {"at", ArrayView{at.data(), {count, 2}}},
                                             {"seen", ArrayView{seen.data(), {4, count}}}});
    const TimeLoop loop{bound, {}, {.plan = LoopPlan{fused, 2}}};
    iterate(bound, loop, 2);
    fill(stream(), at.subspan(0), 6);
    iterate(bound, loop, 2);
    std::vector<float> wanted(64);
    wanted[10] = static_cast<float>(12 * count);
    wanted[54] = static_cast<float>(3 * count);
    EXPECT_EQ(u.to_vector(stream()), wanted);
    EXPECT_THAT(seen.to_vector(stream()), ElementsAre(count, 3 * count, count, 3 * count));
  }
}

TEST_F(Points, KeepIntegersExact) {
  const Buffer counts = upload<int>({100'000'001, 100'000'001, 2'147'483'646});
  const Buffer at = upload<std::uint8_t>({0, 0, 2, 2, 200});
  const Buffer seen = upload(std::vector<int>(5, -1));
  const Stencil stencil{"here = counts[0]; counts[at] += 1; seen[step()] = counts[at]"};
  run_sweep(stencil.bind({{"counts", ArrayView{counts, {3}}},
                          {"at", ArrayView{at, {5}}},
                          {"seen", ArrayView{seen, {1, 5}}}}),
            stream());
  EXPECT_THAT(counts.to_vector(stream()), ElementsAre(100'000'003, 100'000'001, 2'147'483'647));
  EXPECT_THAT(seen.to_vector(stream()),
              ElementsAre(100'000'003, 100'000'003, 2'147'483'647, 2'147'483'647, 0));
}

TEST_F(Points, AddWholeNumbersToAllOf64Bits) {
  constexpr std::int64_t large = (std::int64_t{1} << 60) + 1;
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  const Buffer counts = upload<std::int64_t>({large, most - 1});
  const Buffer at = upload<int>({0, 0, 1, 1});
  run_sweep(Stencil{"here = counts[0]; counts[at] += 1"}.bind(
                {{"counts", ArrayView{counts, {2}}}, {"at", ArrayView{at, {4}}}}),
            stream());
  EXPECT_THAT(counts.to_vector(stream()), ElementsAre(large + 2, most));
}

TEST_F(Points, TakeComponents) {
  const Buffer v = upload<float>({1, 2, 3, 4, 5, 6});
  const Buffer at = upload<float>({1.5});
  const Stencil stencil{"sample(f) = f[at]; here = v[0](0); v[at](1) += sample(v[0](0))"};
  run_sweep(stencil.bind({{"v", ArrayView{v, {3, 2}}}, {"at", ArrayView{at, {1}}}}), stream());
  EXPECT_THAT(v.to_vector(stream()), ElementsAre(1, 2, 3, 6, 5, 8));
}

// There are more steps than a table or a graph has.
TEST_F(Points, StepsCountOnThroughEveryPlan) {
  constexpr std::int64_t first = 5;
  constexpr std::int64_t rows = 700;
  std::vector<float> numbers(rows);
  std::iota(numbers.begin(), numbers.end(), 0);
  const Buffer drive = upload(numbers);
  const Buffer at = upload<int>({20});
  const Stencil stencil{R"(
    next[0] = 0 * u[1] + step()
    next[at] += drive[step()]
    seen[step()] = next[at]
    total[step()] += next)",
                        {.boundary = Boundary::wrap}};
  for (const LoopPlan& plan : {LoopPlan{sweeps}, LoopPlan{graph}, LoopPlan{resident, 16}}) {
    SCOPED_TRACE(to_string(plan));
    const Buffer u = filled(64, 0);
    const Buffer seen = filled(rows, -1);
    const Buffer total = filled(rows, -1);
    const BoundStencil bound = stencil.bind({{"u", ArrayView{u.subspan(0, 32), {32}}},
                                             {"next", ArrayView{u.subspan(32), {32}}},
                                             {"at", ArrayView{at, {1}}},
                                             {"drive", ArrayView{drive, {rows}}},
                                             {"seen", ArrayView{seen, {rows}}},
                                             {"total", ArrayView{total, {rows}}}});
    const TimeLoop loop{bound, pair, {.plan = plan, .first_step = first}};
    iterate(bound, loop, 100);
    iterate(bound, loop, rows - first - 101);
    const auto times = [&](float factor) {
      std::vector<float> wanted(rows, -1);
      std::transform(numbers.begin() + first, numbers.end() - 1, wanted.begin() + first,
                     [&](float step) { return factor * step; });
      return wanted;
    };
    EXPECT_EQ(seen.to_vector(stream()), times(2));
    EXPECT_EQ(total.to_vector(stream()), times(33));
    EXPECT_EQ(bound.fetch(stream(), "total"), 33 * (rows - 2));
  }
}

TEST_F(Points, SeriesAreWrittenThoughTheBoxIsEmpty) {
  const Buffer u = upload<float>({4, 6, 0, 0});
  const Buffer at = upload<float>({0.5});
  const Buffer seen = filled(3, 0);
  const BoundStencil bound =
      Stencil{"next[0] = u[-1] + u[1]; seen[step()] = next[at] + step()"}.bind(
          {{"u", ArrayView{u.subspan(0, 2), {2}}},
           {"next", ArrayView{u.subspan(2), {2}}},
           {"at", ArrayView{at, {1}}},
           {"seen", ArrayView{seen, {3}}}});
  iterate(bound, {bound, pair, {.plan = LoopPlan{}}}, 3);
  EXPECT_THAT(seen.to_vector(stream()), ElementsAre(5, 6, 7));
}

TEST_F(Points, UntilStopsAtTheFirstCheckBelowItsBound) {
  const Buffer u = filled(64, 1);
  const BoundStencil bound = Stencil{"next[0] = (u[-1] + u[1]) / 4; change max= abs(next - u)",
                                     {.boundary = Boundary::wrap}}
                                 .bind({{"u", ArrayView{u.subspan(0, 32), {32}}},
                                        {"next", ArrayView{u.subspan(32), {32}}}});
  const TimeLoop loop{bound, pair, {.plan = LoopPlan{resident, 2}}};
  run_kernels(bound, loop.source(stream().device()), [&] {
    EXPECT_EQ(loop.iterate_until(stream(), 4, {{{"change", 0x1p-10}}, 3}), 4);
    EXPECT_EQ(loop.iterate_until(stream(), 100, {{{"change", 0x1p-10}}, 3}), 9);
  });
  EXPECT_EQ(loop.next_step(), 13);
  EXPECT_EQ(u.to_vector(stream())[0], 0x1p-13);
}

}  // namespace
}  // namespace kiln::test
