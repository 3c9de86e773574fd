// What element types mean, against numbers that owe nothing to the interpreter. Like sweeps.cpp,
// these run both on the GPU and in the emulation of it.

#include <fmt/core.h>

#include "stencil/typed_array.hpp"

namespace kiln::test {
namespace {

using Complex = std::complex<double>;

class Elements : public GpuTest {
 protected:
  template <class To, class From>
  std::vector<To> apply(const std::string& text, const std::vector<From>& values,
                        const StencilOptions& options = {},
                        const Type& element = type_of<To>()) const {
    const Buffer u{stream(), values};
    const Buffer v{stream(), std::vector<To>(values.size())};
    run_sweep(Stencil{text, options}.bind({{"u", ArrayView{u, u.size()}},
                                           {"v", AnyArrayView{v.data(), element, v.size()}}}),
              stream());
    return v.to_vector(stream());
  }
};

TEST_F(Elements, AStoreToAnIntegerTruncatesAndSaturates) {
  const std::vector<float> values{-1e30F, -1.9F, 2.9F, 200, 3e9F, INFINITY, NAN};
  EXPECT_THAT(apply<std::uint8_t>("v[0] = u[0]", values), ElementsAre(0, 0, 2, 200, 255, 255, 0));
  EXPECT_THAT(apply<std::int8_t>("v[0] = u[0]", values),
              ElementsAre(-128, -1, 2, 127, 127, 127, 0));
  EXPECT_THAT(apply<std::int32_t>("v[0] = u[0]", values),
              ElementsAre(INT32_MIN, -1, 2, 200, INT32_MAX, INT32_MAX, 0));
  EXPECT_THAT(apply<std::uint64_t>("v[0] = u[0]", values),
              ElementsAre(0, 0, 2, 200, 3'000'000'000, UINT64_MAX, 0));
  EXPECT_THAT(
      apply<std::uint8_t>("v[0] = u[0]", std::vector{0.0F, 0.5F, -3.0F}, {}, type_of<bool>()),
      ElementsAre(0, 1, 1));
}

TEST_F(Elements, WholeNumbersReachAnIntegerExactly) {
  const std::vector<std::int64_t> values{(1L << 60) + 1, -70'000};
  EXPECT_THAT(apply<std::int64_t>("v[0] = u[0] + 2", values), ElementsAre((1L << 60) + 3, -69'998));
  EXPECT_THAT(apply<std::int16_t>("v[0] = u[0]", values), ElementsAre(INT16_MAX, INT16_MIN));
}

TEST_F(Elements, HalvesAndBfloatsRoundOnceToTheNearest) {
  const StencilOptions in_double{.arithmetic = type_of<double>()};
  EXPECT_THAT(apply<std::uint16_t>("v[0] = u[0]",
                                   std::vector{1 + 0x1p-11, 1 + 0x1p-11 + 0x1p-40, 1e6, -0x1p-24},
                                   in_double, half_type),
              ElementsAre(0x3c00, 0x3c01, 0x7c00, 0x8001));
  EXPECT_THAT(apply<std::uint16_t>("v[0] = u[0]",
                                   std::vector{1 + 0x1p-8, 1 + 0x1p-8 + 0x1p-40, 1e300, -3.0},
                                   in_double, bfloat_type),
              ElementsAre(0x3f80, 0x3f81, 0x7f80, 0xc040));
}

TEST_F(Elements, ALaterStatementReadsWhatWasStored) {
  EXPECT_THAT(apply<std::uint8_t>("v[0] = u[0]; v[0] = v / 2", std::vector{3.9F, 1000.0F}),
              ElementsAre(1, 127));
}

TEST_F(Elements, ArithmeticFollowsTheWrittenFieldsOrTheOption) {
  const std::string text = "v[0] = (u[0] + 1e-9 - u) * 1e9";
  EXPECT_THAT(apply<float>(text, std::vector{1.0}), ElementsAre(0));
  EXPECT_NEAR(apply<double>(text, std::vector{1.0F})[0], 1, 1e-6);
  EXPECT_NEAR(apply<float>(text, std::vector{1.0F}, {.arithmetic = type_of<double>()})[0], 1, 1e-6);
}

TEST_F(Elements, ComplexArithmeticIsThatOfTheStandardLibrary) {
  using namespace std::complex_literals;
  const std::vector<Complex> values{1.5 - 2i, -3.0 + 0.5i, -4, 1e-3i};
  const std::vector<std::pair<std::string, std::function<Complex(Complex)>>> cases{
      {"(2 - 3j) * u[0] - conj(u) / 4 + -u",
       [](Complex z) { return ((2.0 - 3i) * z) - (std::conj(z) / 4.0) - z; }},
      {"1e200 / (1e200 * u[0]) + (u + 1j) / (u - 2) + u**3 + u**-2",
       [](Complex z) {
         return (1.0 / z) + ((z + 1i) / (z - 2.0)) + (z * z * z) + (1.0 / (z * z));
       }},
      {"sqrt(u[0]) + exp(u) * abs(u) + exp(1j * real(u))",
       [](Complex z) {
         return std::sqrt(z) + (std::exp(z) * std::abs(z)) + std::exp(1i * z.real());
       }},
      {"imag(u[0]) > 0 ? u : real(u)", [](Complex z) { return z.imag() > 0 ? z : z.real(); }}};
  for (const auto& [expression, expected] : cases) {
    const std::vector<Complex> got = apply<Complex>("v[0] = " + expression, values);
    for (std::size_t at = 0; at < values.size(); ++at) {
      EXPECT_LE(std::abs(got[at] - expected(values[at])), 1e-13 * std::abs(expected(values[at])))
          << expression << " at " << values[at];
    }
  }
}

TEST_F(Elements, AConstantBeyondAComplexFieldIsReal) {
  EXPECT_THAT(apply<Complex>("v[0] = u[1]", std::vector{Complex{1, 2}, Complex{3, 4}},
                             {.boundary = Boundary::constant, .boundary_value = 7}),
              ElementsAre(Complex(3, 4), Complex(7, 0)));
}

TEST_F(Elements, AUint64IsExactOverItsWholeRange) {
  constexpr std::uint64_t top = std::numeric_limits<std::uint64_t>::max();
  const Buffer u{stream(), std::vector<std::uint64_t>{top, top - 5, 3, std::uint64_t{1} << 63}};
  const Buffer whole{stream(), std::vector<std::uint64_t>(4)};
  const Buffer real{stream(), std::vector<double>(4)};
  const Stencil stencil{
      "t = u[0] + u[1]; whole[0] = t[-1] - u[-1] + u % 10; real[0] = max(u - u[1], -7)",
      {.boundary = Boundary::wrap}};
  for (const Placement placement : {Placement::recomputed, Placement::stored}) {
    run_sweep(
        stencil.bind(
            {{"u", ArrayView{u, 4}}, {"whole", ArrayView{whole, 4}}, {"real", ArrayView{real, 4}}},
            {.placements = {{"t", placement}}}),
        stream());
    EXPECT_THAT(whole.to_vector(stream()),
                ElementsAre(top, top - 5, 6, (std::uint64_t{1} << 63) + 8));
    EXPECT_THAT(real.to_vector(stream()), ElementsAre(5, 0x1p64, -7, -7));
  }
  const BoundStencil step =
      Stencil{"next[0] = max(u[0], u[1]) - 1", {.boundary = Boundary::wrap}}.bind(
          {{"u", ArrayView{u, 4}}, {"next", ArrayView{whole, 4}}});
  const TimeLoop loop{step, {{"u", "next"}}, {.plan = LoopPlan{LoopMethod::resident, 2}}};
  run_kernels(step, loop.source(device()), [&] { loop.iterate(stream(), 2); });
  EXPECT_THAT(u.to_vector(stream()), ElementsAre(top - 2, top - 7, top - 2, top - 2));
}

TEST_F(Elements, AScalarMayBeAnotherStencilsReduction) {
  const Buffer memory{stream(),
                      std::vector<double>{1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, -1}};
  const Buffer count{stream(), std::vector<std::int16_t>{4}};
  const ArrayView u{memory, 8};
  const ArrayView total{memory.subspan(16), 1};
  const BoundStencil sum = Stencil{"total += u[0]"}.bind({{"u", u}, {"total", total}});
  const BoundStencil scale = Stencil{"next[0] = u[1] * s / n", {.boundary = Boundary::wrap}}.bind(
      {{"u", u},
       {"next", ArrayView{memory.subspan(8), 8}},
       {"s", total},
       {"n", ArrayView{count, Extents{}}}});
  const TimeLoop loop{scale, {{"u", "next"}}, {.plan = LoopPlan{LoopMethod::resident, 2}}};
  for (const double expected : {8, 8 * 16 * 16 * 16}) {
    run_sweep(sum, stream());
    run_kernels(scale, loop.source(device()), [&] { loop.iterate(stream(), 3); });
    EXPECT_EQ(memory.to_vector(stream())[5], expected);
  }
  EXPECT_ERROR(ArgumentError, "s is bound to an array", scale.set("s", 1));
  EXPECT_ERROR(StencilError, "the scalar s is in memory that this stencil writes",
               Stencil{"total += s * u[0]"}.bind({{"u", u}, {"total", total}, {"s", total}}));
  EXPECT_ERROR(StencilError, "was given (8)", Stencil{"u[0] = s"}.bind({{"u", u}, {"s", u}}));
}

TEST_F(Elements, CellsOf27ComponentsAreWrittenInWholeLines) {
  std::string text;
  for (int part = 0; part < 27; ++part) {
    text += fmt::format("next[0,0,0]({}) = f[0,0,1]({})\n", part, 26 - part);
  }
  constexpr std::size_t count = std::size_t{3} * 3 * 40 * 27;
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), 0);
  const Buffer f{stream(), values};
  const Buffer<double> next{stream(), count};
  const BoundStencil bound = Stencil{text, {.boundary = Boundary::wrap}}.bind(
      {{"f", ArrayView{f, {3, 3, 40, 27}}}, {"next", ArrayView{next, {3, 3, 40, 27}}}});
  EXPECT_THAT(bound.source(), HasSubstr("store_through_warp(tile"));
  run_sweep(bound, stream());
  for (std::size_t at = 0; at < count; ++at) {
    const std::size_t cell = at / 27;
    values[at] =
        static_cast<double>((27 * (cell - (cell % 40) + ((cell + 1) % 40))) + 26 - (at % 27));
  }
  EXPECT_EQ(next.to_vector(stream()), values);
}

TEST_F(Elements, APassTakesCoefficientsThatAreBroadcastAlongEitherAxis) {
  constexpr std::int64_t rows = 11;
  constexpr std::int64_t columns = 24;
  std::vector<float> numbers(columns);
  std::iota(numbers.begin(), numbers.end(), 1);
  const Buffer profile{stream(), numbers};
  const Buffer memory{stream(), std::vector<float>(2 * rows * columns)};
  const BoundStencil bound =
      Stencil{"next[0,0] = u[1,0] + row[0,0] + 100 * column[0,0]", {.boundary = Boundary::wrap}}
          .bind({{"u", ArrayView{memory.data(), {rows, columns}}},
                 {"next", ArrayView{memory.subspan(rows * columns), {rows, columns}}},
                 {"row", ArrayView{profile, {columns}}},
                 {"column", ArrayView{profile.data(), {rows, 1}}}});
  const TimeLoop loop{
      bound, {{"u", "next"}}, {.plan = LoopPlan{LoopMethod::fused, 4, {4, {32, 2}}}}};
  const std::string source = loop.source(device());
  EXPECT_THAT(source, AllOf(HasSubstr("steps.row_early0"), HasSubstr("steps.column_early0")));
  run_kernels(bound, source, [&] { loop.iterate(stream(), 4); });
  const std::vector<float> got = memory.to_vector(stream());
  for_each_cell({{0, 0}, {rows, columns}}, [&](const Extents& cell) {
    std::int64_t wanted = 0;
    for (std::int64_t step = 0; step < 4; ++step) {
      wanted += cell[1] + 1 + (100 * (((cell[0] + step) % rows) + 1));
    }
    ASSERT_EQ(got[static_cast<std::size_t>((cell[0] * columns) + cell[1])], wanted);
  });
}

TEST_F(Elements, ABatchHasScratchArraysOfItsOwn) {
  const Buffer u{stream(), std::vector<float>{1, 0, 0, 0, 0, 0, 2, 0}};
  run_sweep(Stencil{"g = u[1] - u; u[0] = g - g[-1]", {.boundary = Boundary::wrap}}.bind(
                {{"u", ArrayView{u, {2, 4}}}}, {.placements = {{"g", Placement::stored}}}),
            stream());
  EXPECT_THAT(u.to_vector(stream()), ElementsAre(-2, 1, 0, 1, 0, 2, -4, 2));
}

TEST_F(Elements, ABatchMayHaveMoreGridsThanAnAxisOfALaunch) {
  constexpr std::int64_t count = 65537;
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  const Buffer u{stream(), values};
  run_sweep(Stencil{"u[0] *= 2"}.bind({{"u", ArrayView{u, {count, 1}}}}, {.tiling = Tiling{1, 32}}),
            stream());
  std::ranges::transform(values, values.begin(), [](float value) { return 2 * value; });
  EXPECT_TRUE(u.to_vector(stream()) == values);
}

}  // namespace
}  // namespace kiln::test
