// Like random_sweeps.cpp, these run both on the GPU and in the emulation of it.

#include <nlohmann/json.hpp>
#include <numeric>
#include <sstream>

#include "stencil/sweep.hpp"

namespace kiln::test {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

class Sweep : public GpuTest {
 protected:
  /// What a one-dimensional stencil makes of "u" in "v", which starts as -1.
  template <class T = double>
  std::vector<T> apply(const std::string& text, const std::vector<T>& values,
                       std::vector<StencilArgument> more = {},
                       const StencilOptions& options = {}) const {
    const Buffer u{stream(), values};
    const Buffer v{stream(), std::vector<T>(values.size(), -1)};
    more.insert(more.end(), {{"u", ArrayView<T>{u, u.size()}}, {"v", ArrayView<T>{v, v.size()}}});
    run_sweep(Stencil{text, options}.bind(more), stream());
    return v.to_vector(stream());
  }

  /// The value of each expression, in which x is 2.
  std::vector<double> evaluate(const std::vector<std::string>& expressions) const {
    std::string text = "x = u[0]\nv[0] = (";
    for (std::size_t index = 0; index < expressions.size(); ++index) {
      text += "index(0) == " + std::to_string(index) + " ? " + expressions[index] + " :\n";
    }
    return apply(text + "0)", std::vector<double>(expressions.size(), 2));
  }
};

TEST_F(Sweep, OperatorsAreCsAndPythons) {
  EXPECT_THAT(
      evaluate({"1/2", "-x**2", "x**3**2", "x**-1", "-7 % 3", "7.5 % -x", "1 - 2 - 3", "8 / x / 2",
                "1 + x * 3", "1 < x == 1", "!x || 0 && 1", "0 ? 1 : 0 ? 2 : 3", "9**0.5",
                "1e3 + .5f", "- -x", "010", "1000000000000 * 1000000000000", "2**62 + 1 - 2**62"}),
      Pointwise(DoubleNear(1e-12), {0.5, -4., 512., 0.5, 2., -0.5, -4., 2., 7., 1., 0., 3., 3.,
                                    1000.5, 2., 10., 1e24, 1.}));
}

TEST_F(Sweep, HasEveryFunction) {
  const std::vector<std::pair<std::string, double>> cases{
      {"abs(-3) + fabs(-x) + min(1, 2) + max(x, 1) + fmin(x, 1) + fmax(x, 1)", 11},
      {"sin(x) + cos(x) + tan(x) + asin(1/x) + acos(1/x) + atan(x) + atan2(1, x)",
       std::sin(2) + std::cos(2) + std::tan(2) + M_PI},
      {"asinh(sinh(x)) + acosh(cosh(x)) + atanh(tanh(x)) + erf(x) + erfc(x)", 7},
      {"log(exp(x)) + log2(exp2(x)) + log1p(expm1(x)) + log10(100) + tgamma(4) + lgamma(x)", 14},
      {"sqrt(4) + rsqrt(4) + cbrt(8) + hypot(3, 4) + pow(x, 1.5)**2 + fma(x, x, 1)", 22.5},
      {"floor(2.5) + ceil(2.5) + round(2.5) + rint(2.5) + trunc(-2.5) + fmod(-7, 3) + copysign(x, "
       "-1)",
       5},
      {"isnan(sqrt(-x)) + 2 * isinf(exp(500 * x)) + 4 * isfinite(x)", 7}};
  std::vector<std::string> texts;
  std::vector<double> expected;
  for (const auto& [text, value] : cases) {
    texts.push_back(text);
    expected.push_back(value);
  }
  EXPECT_THAT(evaluate(texts), Pointwise(DoubleNear(1e-12), expected));
}

TEST_F(Sweep, FloatArithmeticStaysFloat) {
  EXPECT_THAT(apply<float>("v[0] = (u[0] + 1e-9 * s) - u[0]", {1}, {{"s", 1}}), ElementsAre(0));
}

TEST_F(Sweep, AnyNameWorks) {
  EXPECT_THAT(
      apply("int = u[0] * threadIdx; max = max(int, M_PI); tile = max + \xce\x94t\nReal = tile; v1 "
            "= Real; v1 = v1 + __GNUC__; v[0] = v1 * arguments",
            std::vector<double>{1, 5},
            {{"threadIdx", 2}, {"M_PI", 3}, {"\xce\x94t", 1}, {"__GNUC__", 1}, {"arguments", 10}}),
      ElementsAre(50, 120));
}

TEST_F(Sweep, AWrittenFieldGivesItsLatestValue) {
  EXPECT_THAT(apply<double>("v[0] = v[0] + u[0]; v[0] = v[0] * v[0]", {3, 4}), ElementsAre(4, 9));
}

TEST_F(Sweep, GhostCellsAndEmptyArraysAreLeftAlone) {
  EXPECT_THAT(apply<double>("v[0] = u[-2] + u[1]", {1, 2, 3, 4, 5}), ElementsAre(-1, -1, 5, 7, -1));
  EXPECT_THAT(apply<double>("v[0] = u[-2] + u[1]", {1, 2}), ElementsAre(-1, -1));
  EXPECT_THAT(apply<double>("v[0] = u[-2] + u[1]", {}, {}, {.boundary = Boundary::wrap}),
              IsEmpty());
}

TEST_F(Sweep, ABoxLetsFieldsBeStaggered) {
  const Buffer faces{stream(), std::vector<double>{0, 1, 4, 9, 10, 12, 15, 19}};
  const Buffer centres{stream(), std::vector<double>(6, -1)};
  run_sweep(Stencil{"d[0,0] = face[0,1] - face[0,0]"}.bind(
                {{"face", ArrayView{faces, {2, 4}}}, {"d", ArrayView{centres, {2, 3}}}},
                {.box = Box{{0, 1}, {2, 3}}}),
            stream());
  EXPECT_THAT(centres.to_vector(stream()), ElementsAre(-1, 3, 5, -1, 3, 4));
}

TEST_F(Sweep, WorksInPlaceAndOnInterleavedArrays) {
  const Buffer pairs{stream(), std::vector<float>{1, 0, 2, 0, 3, 0}};
  const ArrayView<float> even{pairs.data(), 3, 2};
  const ArrayView<float> odd{pairs.data() + 1, 3, 2};
  run_sweep(Stencil{"v[0] = u[1]", {.boundary = Boundary::wrap}}.bind({{"u", even}, {"v", odd}}),
            stream());
  run_sweep(Stencil{"a[0] = 9; b[0] += old[0]"}.bind({{"a", even}, {"old", even}, {"b", odd}}),
            stream());
  EXPECT_THAT(pairs.to_vector(stream()), ElementsAre(9, 3, 9, 5, 9, 4));
}

TEST_F(Sweep, MasksMayBeBoolOrAnyInteger) {
  const Buffer on{stream(), std::array{true, false, true, true}};
  const Buffer label{stream(), std::vector<std::int64_t>{(1L << 60) + 1, 1, 1L << 60, -3}};
  EXPECT_THAT(apply<float>("v[0] = on[0] && label[0] % 2 == 1 ? u[0] : 0", {1, 2, 3, 4},
                           {{"on", ArrayView{on, 4}}, {"label", ArrayView{label, 4}}}),
              ElementsAre(1, 0, 0, 4));
}

TEST_F(Sweep, IndicesStayExactAtAnySize) {
  const Buffer one{stream(), std::vector<float>{1}};
  const std::int64_t start = (1L << 33) + 3;
  const BoundStencil bound =
      Stencil{
          "odd += (3 * index(0)) % 2 * u[0]; hits += index(0) + 1 == where; last max= extent(0) - "
          "index(0)"}
          .bind({{"u", ArrayView<float>{one.data(), start + 2000, 0}}, {"where", start + 7}},
                {.box = Box{start, start + 1001}});
  run_sweep(bound, stream());
  EXPECT_EQ(bound.fetch(stream(), "odd"), 501);
  EXPECT_EQ(bound.fetch(stream(), "hits"), 1);
  EXPECT_EQ(bound.fetch(stream(), "last"), 2000);
}

TEST_F(Sweep, ReductionsStartAfreshSumInDoubleAndPassANanOn) {
  std::vector<float> values(5000, 1);
  values[0] = 0x1p30F;
  const Buffer u{stream(), values};
  const Buffer<double> on_device{stream(), 1};
  const Stencil stencil{"total += s * u[0]; least min= u[0]; most max= u[0]"};
  const std::vector<StencilArgument> arguments{
      {"u", ArrayView{u, 5000}}, {"s", 1}, {"total", ArrayView{on_device, 1}}};
  const BoundStencil bound = stencil.bind(arguments);
  run_sweep(bound, stream());
  bound.set("s", 2);
  run_sweep(bound, stream());
  EXPECT_THAT(on_device.to_vector(stream()), ElementsAre(0x1p31 + 9998));
  EXPECT_EQ(bound.fetch(stream(), "least"), 1);

  fill(stream(), u.subspan(2500, 1), NAN);
  run_sweep(bound, stream());
  for (const std::string& name : stencil.reductions()) {
    EXPECT_TRUE(std::isnan(bound.fetch(stream(), name))) << name;
  }
  const BoundStencil empty = stencil.bind(arguments, {.box = Box{7, 7}});
  run_sweep(empty, stream());
  EXPECT_EQ(empty.fetch(stream(), "total"), 0);
  EXPECT_EQ(empty.fetch(stream(), "least"), INFINITY);
}

TEST_F(Sweep, EveryTilingAndBandGivesTheSameCells) {
  const Extents shape{5, 700, 104};
  TestArray<float> u{shape, {}};
  TestArray<float> v{shape, {}};
  u.generate([count = 0]() mutable { return ++count; });
  for (const Tiling& tiling :
       {Tiling{{4, 3, 2}, {8, 4, 1}}, Tiling{{1, 1, 1}, {16, 2, 3}}, Tiling{{2, 1, 1}, 128}}) {
    run_sweep(Stencil{"v[0,0,0] = u[1,-1,2]", {.boundary = Boundary::wrap}}.bind(
                  {{"u", u.upload(stream())}, {"v", v.upload(stream())}}, {.tiling = tiling}),
              stream());
    TestArray<float> expected = v;
    for_each_cell({{0, 0, 0}, shape}, [&](const Extents& cell) {
      expected[cell] = u[{(cell[0] + 1) % 5, (cell[1] + 699) % 700, (cell[2] + 2) % 104}];
    });
    EXPECT_TRUE(v.device.to_vector(stream()) == expected.host);
  }
}

class Weights : public GpuTest, public ::testing::WithParamInterface<int> {};

// make_scipy_cases.py wrote these with SciPy.
TEST_P(Weights, AgreeWithScipy) {
  std::istringstream lines{test_data("scipy_cases.jsonl")};
  nlohmann::json each;
  for (int index = 0; index <= GetParam(); ++index) {
    lines >> each;
  }
  using enum Boundary;
  const std::map<std::string, Boundary> modes{{"reflect", reflect},
                                              {"mirror", mirror},
                                              {"nearest", nearest},
                                              {"wrap", wrap},
                                              {"constant", constant}};
  const auto extents = [&](const char* key) {
    return Extents{each.at(key).get<std::vector<std::int64_t>>()};
  };
  const auto weights = each.at("weights").get<std::vector<double>>();
  const Stencil stencil = (each.at("function") == "correlate" ? correlate : convolve)(
      {weights.data(), extents("size")},
      {.mode = modes.at(each.at("mode")), .cval = 2.5, .origin = extents("origin")});

  const Buffer input{stream(), each.at("input").get<std::vector<float>>()};
  const Buffer output{stream(), std::vector<float>(input.size(), NAN)};
  run_sweep(stencil.bind({{"input", ArrayView{input, extents("shape")}},
                          {"output", ArrayView{output, extents("shape")}}}),
            stream());
  EXPECT_EQ(output.to_vector(stream()), each.at("output").get<std::vector<float>>()) << each;
}

INSTANTIATE_TEST_SUITE_P(, Weights, ::testing::Range(0, 25));

}  // namespace
}  // namespace kiln::test
