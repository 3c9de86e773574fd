// Each way to cut up a sweep must give what the plainest one does, which the other tests check.
// Like sweeps.cpp, these run both on the GPU and in the emulation of it.

#include <fmt/format.h>

#include <deque>

#include "stencil/sweep.hpp"

namespace kiln::test {
namespace {

using enum Boundary;

class Tiles : public GpuTest {
 protected:
  /// The cells of `a` and then any total, from random arrays. `f` has two components.
  template <class Real>
  std::vector<Real> sweep(const Stencil& stencil, const std::vector<std::int64_t>& shape,
                          const BindOptions& options) const {
    std::mt19937 random{5};
    std::deque<TestArray<Real>> arrays;
    std::vector<StencilArgument> arguments;
    for (const std::string& name : stencil.fields()) {
      std::vector<std::int64_t> own = shape;
      own.insert(own.end(), name == "f" ? 1 : 0, 2);
      TestArray<Real>& array =
          arrays.emplace_back(own, name == "f" ? Arrangement{{2, 1, 0, 3}} : Arrangement{});
      array.generate([&] { return static_cast<int>(random() % 64) - 32; });  // So sums are exact.
      arguments.emplace_back(name, array.upload(stream()));
    }
    const BoundStencil bound = stencil.bind(arguments, options);
    run_sweep(bound, stream());
    const std::vector<std::string> names = stencil.fields();
    std::vector<Real> results =
        arrays.at(static_cast<std::size_t>(std::ranges::find(names, "a") - names.begin()))
            .device.to_vector(stream());
    for (const std::string& name : stencil.reductions()) {
      results.push_back(static_cast<Real>(bound.fetch(stream(), name)));
    }
    return results;
  }

  template <class Real>
  void expect_same(const Stencil& stencil, const std::vector<std::int64_t>& shape,
                   const Tiling& tiling, const std::optional<Box>& box = {}) const {
    EXPECT_TRUE(sweep<Real>(stencil, shape, {box, tiling}) ==
                sweep<Real>(stencil, shape, {box, Tiling{{1, 2, 1}, 32}}))
        << stencil.text() << " on " << to_string(Extents{shape});
  }
};

const std::string star =
    "a[0,0,0] = u[-4,0,0] + 2*u[3,0,0] + 3*u[0,-2,0] + 4*u[0,4,0] + 5*u[0,0,-5] + 6*u[0,0,3] + 7*u";
const std::string corners =
    "a[0,0,0] = u[-1,-1,-1] + 2*u[1,1,2] + 3*u[0,1,-1] + 4*u[2,0,0] + 5*u[-2,0,1]";

class MarchedTiles : public Tiles, public ::testing::WithParamInterface<Boundary> {};

TEST_P(MarchedTiles, FollowEachRule) {
  const Boundary rule = GetParam();
  const Boundary other = rule == wrap ? wrap : rule == mirror ? constant : mirror;
  const Stencil all{star, {.boundary = rule, .boundary_value = 3}};
  const Stencil mixed{corners, {.axes = {{rule, other, 1, 2}, {other, rule}, {rule, other, 5}}}};
  for (const std::vector<std::int64_t>& shape :
       {std::vector<std::int64_t>{210, 11, 44}, {2, 3, 4}}) {
    expect_same<float>(all, shape, {{4, 2, 64}, {8, 4}});
    expect_same<double>(mixed, shape, {{2, 3, 32}, {16, 2}});
  }
}

INSTANTIATE_TEST_SUITE_P(, MarchedTiles,
                         ::testing::Values(ghost, reflect, mirror, nearest, wrap, constant, odd));

TEST_F(Tiles, AMarchTakesSeveralFieldsInPlaceUpdatesAndReductions) {
  const Stencil stencil{
      "a[0,0,0] += f[1,0,-1](1) * k[0,0,0] - f[0,2,0](0) + u[-2,0,0] + far[0,9,0] + index(0)\n"
      "total += a",
      {.boundary = reflect}};
  const Tiling tiling{{4, 1, 1024}, {4, 8}};
  expect_same<float>(stencil, {150, 12, 20}, tiling);
  expect_same<float>(stencil, {150, 12, 20}, tiling, Box{{7, 1, 9}, {140, 10, 19}});
  expect_same<float>(stencil, {150, 9, 37}, {{1, 2, 32}, {32, 2}});
}

TEST_F(Tiles, AMarchTakesABatchAndATextWithNoNeighbours) {
  expect_same<float>(Stencil{corners}, {3, 90, 6, 12}, {{2, 2, 32}, {8, 4}});
  expect_same<double>(Stencil{"a[0,0,0] = index(0) + 2 * index(2)"}, {400, 3, 6},
                      {{2, 1, 32}, {8, 4}});
}

TEST_F(Tiles, OneReadServesAChoiceBetweenTwo) {
  const std::string text =
      "a[0,0,0] = (k[1,0,0] > 0 ? f[0,0,0](1) : f[1,-1,2](0)) + 2 * (k > 3 ? u[0,1,0] : u[0,0,-1])";
  for (const Boundary rule : {ghost, wrap, mirror, constant, odd}) {
    expect_same<float>(Stencil{text, {.boundary = rule}}, {5, 6, 37}, {1, 32});
  }
}

}  // namespace
}  // namespace kiln::test
