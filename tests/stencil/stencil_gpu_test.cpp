#include <numeric>
#include <set>

#include "stencil/sweep.hpp"

namespace kiln::test {
namespace {

using StencilOnGpu = GpuTest;

TEST_F(StencilOnGpu, CoversMoreThan2To31Cells) {
  constexpr std::int64_t rows = 46'400;
  if (device().memory().free < 10 * rows * rows) {
    GTEST_SKIP() << "needs 22 GB";
  }
  const Buffer<float> u{stream(), rows * rows};
  const Buffer<float> v{stream(), rows * rows};
  fill(stream(), v, NAN);
  Stencil{"u[0] = index(0) % 1009"}.bind({{"u", ArrayView{u, u.size()}}}).run(stream());
  Stencil{"v[0,0] = u[1,0]", {.boundary = Boundary::wrap}}
      .bind({{"u", ArrayView{u, {rows, rows}}}, {"v", ArrayView{v, {rows, rows}}}})
      .run(stream());
  const BoundStencil check = Stencil{"right += v[0] == (index(0) + 46400) % extent(0) % 1009"}.bind(
      {{"v", ArrayView{v, v.size()}}});
  check.run(stream());
  EXPECT_EQ(check.fetch(stream(), "right"), rows * rows);
  EXPECT_THAT(Buffer(stream(), v.subspan(v.size() - rows - 1, 1)).to_vector(stream()),
              ElementsAre(((rows * rows) - 1) % 1009));
}

TEST_F(StencilOnGpu, IsCapturedInAGraphThatOutlivesIt) {
  const Buffer u{stream(), std::vector<double>{1, 2, 3}};
  const Buffer total{stream(), std::vector<double>{-1}};
  const Graph graph = Graph::capture(stream(), [&] {
    Stencil{"u[0] = 2 * u[0]; total += u[0]"}
        .bind({{"u", ArrayView{u, 3}}, {"total", ArrayView{total, 1}}})
        .run(stream());
  });
  EXPECT_THAT(total.to_vector(stream()), ElementsAre(-1));
  graph.launch(stream());
  graph.launch(stream());
  EXPECT_THAT(total.to_vector(stream()), ElementsAre(24));
}

TEST_F(StencilOnGpu, TakesThousandsOfWeights) {
  for (const int size : {25, 41}) {
    const std::vector<double> weights(static_cast<std::size_t>(size * size), 0.5);
    const Buffer input{stream(), std::vector<float>(100, 2)};
    const Buffer output{stream(), std::vector<float>(100, NAN)};
    correlate({weights.data(), {size, size}})
        .bind({{"input", ArrayView{input, {10, 10}}}, {"output", ArrayView{output, {10, 10}}}})
        .run(stream());
    EXPECT_THAT(output.to_vector(stream()), ::testing::Each(size * size));
  }
}

TEST_F(StencilOnGpu, ASumRepeatsExactly) {
  TestArray<double> u{{1500, 1501}, {}};
  std::mt19937 random{1};
  u.generate([&] { return std::normal_distribution{}(random); });
  const BoundStencil bound = Stencil{"total += u[0,0]"}.bind({{"u", u.upload(stream())}});
  std::set<double> totals;
  for (int round = 0; round < 20; ++round) {
    bound.run(stream());
    totals.insert(bound.fetch(stream(), "total"));
  }
  EXPECT_THAT(totals, ElementsAre(::testing::DoubleNear(
                          std::accumulate(u.host.begin(), u.host.end(), 0.0), 1e-8)));
}

TEST_F(StencilOnGpu, TheExamplesCheckThemselvesAndWritePictures) {
  const TemporaryFolder folder;
  for (const std::string name : {"heat", "gray_scott", "acoustic", "lattice_boltzmann", "fdtd",
                                 "shallow_water", "seismic", "conjugate_gradients"}) {
    const Outcome outcome = run("kiln_" + name, folder.path());
    EXPECT_EQ(outcome.status, 0) << outcome.output << outcome.errors;
    EXPECT_THAT(read_text(folder / (name + ".png")).substr(0, 4), HasSubstr("PNG"));
  }
}

}  // namespace
}  // namespace kiln::test
