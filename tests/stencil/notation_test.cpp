#include <dlpack/dlpack.h>
#include <fmt/core.h>

#include <complex>
#include <cuda/std/mdspan>

#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

std::string repeated(const std::string& text, int count) {
  std::string result;
  for (int index = 0; index < count; ++index) {
    result += text;
  }
  return result;
}

TEST(Notation, ErrorsGiveLineColumnAndCause) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "1:1: there is no field"},
           {"t = u[0]", "1:1: no field is written"},
           {"# c\nv[0,0,0] = u[0,0,0]\nw[0,0,0] = 2 *    u[0,1]",
            "s:3:19: u has 2 offsets here but 3 on line 2"},
           {"v[0] = u[0,0]", "1:8: u has 2 offsets here but v has 1 on line 1"},
           {"v[0,0,0,0] = 1", "the limit is 3"},
           {"v[0] = (u[0] +\n 1",
            "2:3: expected ')' to close the '(' at 1:8, but found the end of the text"},
           {"v[0] = u[0] +\n",
            "2:1: expected a number, a name or '(', but found the end of the text"},
           {"v[0] = u[0]\n + 1",
            "2:2: expected a name to assign to, but found '+'; a statement goes on"},
           {"v[0] = 2 u[0]", "1:10: expected an operator"},
           {"v[0] = u[0]^2", "1:12: ^ is not an operator: write a power as a**b"},
           {"v[0] = u[0] // half", "a comment starts with #"},
           {"v[0] = u[0] & 1", "no bit operators"},
           {"v[0] = u[i - 1]", "1:10: expected a whole number as an offset"},
           {"v[0] = u[i]", "an offset is a whole number"},
           {"v[0] = u[0.5]", "expected a whole number"},
           {"v[0] = 1.2.3 + 0x10", "1.2.3 is not a decimal number"},
           {"v[0] = 1e999", "beyond the range"},
           {"v[0] = \xce\xb1 \xe2\x88\x92 1", "1:10: the character \xe2\x88\x92 (U+2212)"},
           {"v[0] = caf\xe9", "1:11: the byte 0xe9 is not UTF-8"},
           {"v[0] = 1; $ evil(\"", "1:11: the character $"},
           {"v[1] = u[0]", "1:1: v can be written only at offset zero"},
           {"u[0] = 1 + u[1]",
            "1:12: this statement writes u, so it cannot read its neighbours; use a temporary"},
           {"v[0] = t\nt = 1", "1:8: t is read before it is assigned on line 2"},
           {"t = t + u[0]; v[0] = t", "t is read before"},
           {"r += u[0]; v[0] = r", "r is a reduction"},
           {"r += u[0]\nr max= 1", "reduced with max= here but += on line 1"},
           {"v[0] = u[0]\nv = 1", "2:1: v is a temporary here but a field on line 1"},
           {"v[0] = f[0](1) + f[0]", "f has no component here but one on line 1"},
           {"v[0] = system(1)", "1:8: there is no function system"},
           {"v[0] = hypot(1)", "hypot takes 2 arguments, but has 1"},
           {"v[0] = index(1)", "a number from 0 to 0"},
           {"v[0] = u[99999999999]", "an offset must be from -128 to 128"},
           {"v[0] = " + repeated("(", 100'000), "nests more than 100 deep"},
           {"v[0] = " + repeated("-", 100'000) + "1", "nests more than 100 deep"},
           {"v[0] = 1" + repeated("+1", 100'000), "more than 20000 terms"},
           {repeated(" ", 2'000'000), "the limit is 1048576"}}) {
    EXPECT_ERROR(StencilError, message, Stencil(text, {.name = "s"})) << text.substr(0, 80);
  }
}

TEST(Notation, ReadsTheSameWithAByteOrderMarkCrlfAndTabs) {
  EXPECT_EQ(
      Stencil{"\xEF\xBB\xBF# caf\xe9\r\nt\t=\tu[-1,\t0]\r\nv[0,0] = (t +\r\n\t1);\r\n"}.source(),
      Stencil{"#\nt = u[-1,0]\nv[0,0] = (t +\n 1)"}.source());
}

TEST(Notation, ListsItsNames) {
  const Stencil stencil{"t = a * u[0,1]; v[0,0] = t + b; change max= t"};
  EXPECT_EQ(stencil.rank(), 2);
  EXPECT_THAT(stencil.fields(), ElementsAre("u", "v"));
  EXPECT_THAT(stencil.scalars(), ElementsAre("a", "b"));
  EXPECT_THAT(stencil.reductions(), ElementsAre("change"));
}

TEST(Notation, NoCommentOrFileNameReachesTheCode) {
  const std::string source = Stencil{"v[0] = u[0] # secret", {.name = "a\n#error\\"}}.source();
  EXPECT_THAT(source, Not(HasSubstr("secret")));
  EXPECT_THAT(source, HasSubstr("from a__error_, for float"));
}

TEST(Notation, TheLargestArgumentsFitAKernel) {
  std::string text;
  for (int index = 0; index < 128; ++index) {
    text += fmt::format("r{} += f{}[0] * s{}\n", index % 16, index % 32, index);
  }
  EXPECT_EQ(compile(Stencil{text}.source()).kernels().size(), 2);
  EXPECT_ERROR(StencilError, "one field more than the limit of 32", Stencil{text + "v[0] = 1"});
}

template <class T = float>
ArrayView<T> array_at(std::size_t kilobytes, const Extents& shape, const Extents& strides = {}) {
  return {std::bit_cast<T*>(kilobytes << 10), shape, strides};
}

TEST(Binding, ErrorsNameTheFieldAndItsPlace) {
  const Stencil stencil{"t = s * k[0,0]\nv[0,0] = t * u[0,1]; r += t", {.name = "b"}};
  const auto bind = [&](const StencilArgument& changed, const BindOptions& options = {}) {
    std::vector<StencilArgument> arguments{{"s", 1},
                                           {"k", array_at(1, {4, 6})},
                                           {"v", array_at(2, {4, 6})},
                                           {"u", array_at(3, {4, 6})}};
    std::erase_if(arguments,
                  [&](const StencilArgument& each) { return each.name == changed.name; });
    arguments.push_back(changed);
    return stencil.bind(arguments, options);
  };
  EXPECT_EQ(bind({"s", 2}).box(), (Box{{0, 0}, {4, 5}}));
  EXPECT_ERROR(StencilError, "b:1:5: the scalar s needs a number, but was given none",
               stencil.bind({}));
  EXPECT_ERROR(StencilError, "has no w; its arguments are s, k, v, u, r", bind({"w", 1}));
  EXPECT_ERROR(StencilError, "temporary", bind({"t", 1}));
  EXPECT_ERROR(StencilError, "b:2:14: the field u needs an array", bind({"u", 1}));
  EXPECT_ERROR(StencilError, "one float64", bind({"r", array_at(9, 1)}));
  EXPECT_ERROR(StencilError, "u has the shape (6, 4) but v has (4, 6)",
               bind({"u", array_at(3, {6, 4})}));
  EXPECT_ERROR(StencilError, "gives it 2 axes", bind({"v", array_at(2, 24)}));
  EXPECT_ERROR(StencilError, "u has the shape (24) but v has (4, 6)", bind({"u", array_at(3, 24)}));
  EXPECT_ERROR(StencilError, "v has the shape (4, 6) but u has (2, 4, 6)",
               bind({"u", array_at(3, {2, 4, 6})}));
  EXPECT_ERROR(StencilError, "must be bool, an integer, float16",
               bind({"u", array_at<long double>(3, {4, 6})}));
  EXPECT_ERROR(StencilError, "read-only", bind({"v", array_at<const float>(2, {4, 6})}));
  EXPECT_ERROR(StencilError, "share an element", bind({"v", array_at(2, {4, 6}, {0, 1})}));
  EXPECT_ERROR(StencilError, "null", bind({"u", array_at(0, {4, 6})}));
  EXPECT_ERROR(StencilError, "b:2:1: v overlaps u, whose neighbours are read",
               bind({"u", array_at(2, {4, 6})}));
  EXPECT_ERROR(StencilError, "v overlaps k", bind({"k", array_at(2, {4, 6}, {1, 4})}));
  EXPECT_ERROR(StencilError, "needs index 6 of u on axis 1",
               bind({"s", 1}, {.box = Box{{0, 0}, {4, 6}}}));
  EXPECT_ERROR(ArgumentError, "0 <= begin <= end", bind({"s", 1}, {.box = Box{{3, 0}, {2, 5}}}));
  EXPECT_ERROR(ArgumentError, "whole warps", bind({"s", 1}, {.tiling = Tiling{1, 48}}));
  EXPECT_ERROR(ArgumentError, "has 1 boundaries", Stencil("v[0,0] = 1", {.axes = {{}}}));
}

TEST(Binding, RefusesComplexValuesWhereTheyHaveNoMeaning) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"v[0] = z[0] < 1", "1:13: < takes no complex value; take its real, imag or abs"},
           {"v[0] = z[0] == 1j", "== takes no complex value"},
           {"v[0] = max(z[0], 1)", "1:8: max takes no complex value"},
           {"v[0] = real(z[0]**0.5)", "but as the base of a small whole power"},
           {"v[0] = 2 * z[0]", "1:1: v is real, but this value is complex"},
           {"v[0] = 1; total += z[0]", "total cannot reduce complex values"}}) {
    EXPECT_ERROR(
        StencilError, message,
        Stencil{text}.bind({{"v", array_at(1, 4)}, {"z", array_at<std::complex<float>>(2, 4)}}))
        << text;
  }
  EXPECT_ERROR(ArgumentError, "must be float32 or float64",
               Stencil("v[0] = 1", {.arithmetic = type_of<int>()}));
}

TEST(Binding, WithStagesTheFieldThatIsWrittenFirstShapesTheTemporaries) {
  const Stencil staggered{"d = v[1] - v\np[0] += d[1]\nv[0] -= p - p[-1]",
                          {.boundary = Boundary::reflect}};
  EXPECT_THAT(
      staggered.bind({{"v", array_at(1, 9)}, {"p", array_at(2, 8)}}, {.box = Box{0, 8}}).schedule(),
      HasSubstr("from (1) to (8)"));
}

TEST(Binding, TellsNeighbouringViewsFromOverlappingOnes) {
  const auto bind = [](std::int64_t shift) {
    const ArrayView<float> left = array_at(4, {100, 50}, {100, 1});
    return Stencil{"v[0,0] = u[1,1]"}.bind(
        {{"u", left}, {"v", ArrayView{left.data() + shift, {100, 50}, {100, 1}}}});
  };
  EXPECT_NO_THROW(bind(50));
  EXPECT_THROW(bind(49), StencilError);
  EXPECT_THROW(bind(51), StencilError);
}

TEST(Binding, FortranOrderGetsThePlanOfCOrder) {
  const Stencil stencil{"v[0,0,0] = u[1,0,0]"};
  const auto tiling = [&](const Extents& strides) {
    return stencil
        .bind({{"u", array_at(4, {8, 8, 8}, strides)}, {"v", array_at(8, {8, 8, 8}, strides)}})
        .tiling();
  };
  EXPECT_EQ(tiling({1, 8, 64}).cells.x, 4);
  EXPECT_EQ(tiling({64, 8, 1}).cells.x, 4);
}

TEST(ArrayView, ComesFromAnMdspanOrADlTensor) {
  std::array<float, 7> values{};
  const ArrayView from_mdspan{
      cuda::std::mdspan<float, cuda::std::extents<int, 2, 3>, cuda::std::layout_left>{
          values.data()}};
  EXPECT_EQ(from_mdspan.shape(), Extents(2, 3));
  EXPECT_EQ(from_mdspan.strides(), Extents(1, 2));

  std::array<std::int64_t, 2> shape{2, 3};
  DLTensor tensor{values.data(), {kDLCUDA, 0}, 2, {kDLFloat, 32, 1}, shape.data(), nullptr, 4};
  const ArrayView<float> from_tensor{tensor};
  EXPECT_EQ(from_tensor.data(), &values[1]);
  EXPECT_EQ(from_tensor.strides(), Extents(3, 1));
  EXPECT_ERROR(ArgumentError, "a float32 array as float64", ArrayView<double>{tensor});
  tensor.device.device_type = kDLCPU;
  EXPECT_ERROR(ArgumentError, "not in CUDA memory", AnyArrayView{tensor});
}

TEST(ArrayView, RefusesImpossibleShapes) {
  EXPECT_ERROR(ArgumentError, "no array has the shape (2, -1)", array_at(1, {2, -1}));
  EXPECT_ERROR(ArgumentError, "cannot have the strides", array_at(1, {2, 2}, 1));
  EXPECT_ERROR(ArgumentError, "within 5 elements",
               ArrayView(DeviceSpan<float>{nullptr, 5}, {2, 3}));
}

TEST(Weights, AreChecked) {
  const std::vector<double> weights{1, 2, 3, NAN};
  EXPECT_ERROR(ArgumentError, "from -1 to 1", correlate({weights.data(), 3}, {.origin = 2}));
  EXPECT_ERROR(ArgumentError, "must be finite", convolve({weights.data(), 4}));
  EXPECT_ERROR(ArgumentError, "1 to 3 axes", convolve({weights.data(), {1, 1, 1, 1}}));
}

TEST(StencilCommand, PrintsSourceThatCompilesOrMakesACubin) {
  const TemporaryFolder folder;
  folder.write("a.stencil", "v[0] = u[1]");
  folder.write("bad.stencil", "\nv[0] = u[1]^2");
  const auto kiln = [&](const std::string& arguments) {
    return run("KILN_ARCH=sm_90 kiln stencil " + arguments, folder.path());
  };
  const std::string source = kiln("a.stencil --dtype f64 --boundary wrap").output;
  EXPECT_THAT(source, HasSubstr("using Real = double;"));
  EXPECT_THAT(signatures(compile(source)), ElementsAre("sweep(Arguments)"));
  EXPECT_EQ(kiln("a.stencil --emit cubin -o a.cubin").status, 0);
  EXPECT_EQ(ObjectCode::from_file(folder / "a.cubin").arch(), "sm_90");
  EXPECT_THAT(kiln("bad.stencil"), ::testing::FieldsAre(1, "", HasSubstr("bad.stencil:2:12: ")));
  EXPECT_EQ(kiln("a.stencil --dtype f8").status, 2);
  EXPECT_EQ(kiln("a.stencil -o a.stencil").status, 2);
}

}  // namespace
}  // namespace kiln::test
