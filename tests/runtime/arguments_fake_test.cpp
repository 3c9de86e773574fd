#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <vector_types.h>

#include <cmath>
#include <random>

#include "helpers/fake_driver_test.hpp"

namespace kiln::test {
namespace {

struct Particle {
  std::array<float, 3> position;
  int id;
};

struct Other {
  std::array<int, 4> values;
};

enum class Mode : short { slow = 1, fast = 2 };  // NOLINT(performance-enum-size): as on the device.

class Arguments : public FakeDriverTest {
 protected:
  float* x = reinterpret_cast<float*>(0x1000);
  double* out = reinterpret_cast<double*>(0x2000);
  Particle* particles = reinterpret_cast<Particle*>(0x3000);
};

TEST_F(Arguments, ReachTheDriverAsTheParametersTypes) {
  EXPECT_THAT(sent(kernel("numbers"), out, -3, 65535L, short{-7}, 9, 2.5, 3, 1, Mode::fast),
              ElementsAre(bytes_of(out), "\xfd", "\xff\xff", bytes_of(-7), bytes_of(9ULL),
                          bytes_of(2.5F), bytes_of(3.0), "\x01", bytes_of(short{2})));
}

TEST_F(Arguments, KeepEveryBitOfTheExtremes) {
  const auto most = std::numeric_limits<unsigned long long>::max();
  const auto least = std::numeric_limits<int>::min();
  EXPECT_THAT(sent(kernel("numbers"), nullptr, -128, 0, least, most, most, 0.1F, false, -32768),
              ElementsAre(bytes_of(0L), "\x80", bytes_of(short{0}), bytes_of(least), bytes_of(most),
                          bytes_of(static_cast<float>(most)), bytes_of(double{0.1F}),
                          bytes_of(false), bytes_of(short{-32768})));
}

TEST_F(Arguments, OwnersAndViewsStandForTheirPointers) {
  const Stream stream;
  const Buffer<float> buffer{stream, 8};
  const PinnedBuffer<float> pinned{8};
  const DeviceSpan<const float> tail = buffer.subspan(2);
  EXPECT_THAT(sent(kernel("saxpy"), 1, tail, pinned, buffer.size()),
              ElementsAre(bytes_of(1.0F), bytes_of(buffer.data() + 2), bytes_of(pinned.data()),
                          bytes_of(8)));
}

TEST_F(Arguments, RoundToHalvesAsCudaDoes) {
  const Kernel halves = kernel("halves");
  std::vector<double> values{0.0, -0.0, 65504, 65519.9, 65520, 0x1p-25, 0x1.8p-24, 1e300, INFINITY};
  std::mt19937 random{1};
  while (values.size() < 2000) {
    const auto fraction = static_cast<double>(random() % 8192) - 4096;
    values.push_back(std::ldexp(fraction, static_cast<int>(random() % 60) - 45));
  }
  for (const double value : values) {
    ASSERT_THAT(sent(halves, x, value, value),
                ElementsAre(bytes_of(x), bytes_of(__double2half(value)),
                            bytes_of(__double2bfloat16(value))))
        << value;
  }
}

TEST_F(Arguments, HalvesConvertLikeOtherNumbers) {
  const __half tiny = __float2half(0x1p-24F);
  EXPECT_EQ(sent(kernel("halves"), x, tiny, __float2half(1.5F)).at(1), bytes_of(tiny));
  EXPECT_EQ(sent(kernel("saxpy"), __float2bfloat16(-2.5F), x, x, 1).at(0), bytes_of(-2.5F));
}

TEST_F(Arguments, StructsGoByValue) {
  const Particle particle{{1, 2, 3}, 4};
  EXPECT_THAT(sent(kernel("structs"), particles, particle, float2{5, 6}),
              ElementsAre(bytes_of(particles), bytes_of(particle), bytes_of(float2{5, 6})));
}

TEST_F(Arguments, VoidPointersGoWithAnyType) {
  EXPECT_EQ(sent(kernel("untyped"), x, out).at(1), bytes_of(out));
  EXPECT_EQ(sent(kernel("saxpy"), 1, static_cast<void*>(out), x, 1).at(1), bytes_of(out));
}

TEST_F(Arguments, AWrongCountIsRefused) {
  EXPECT_ERROR(ArgumentError, "takes 4 arguments, but was given 3; the first one missing is int n",
               sent(kernel("saxpy"), 1, x, x));
  EXPECT_ERROR(ArgumentError, "nothing(): it takes 0 arguments, but was given 1",
               sent(kernel("nothing"), 1));
}

TEST_F(Arguments, AWrongPointerIsRefused) {
  const Kernel saxpy = kernel("saxpy");
  EXPECT_ERROR(ArgumentError,
               "saxpy(float, const float*, float*, int): argument 2 is a float64 array, but the "
               "parameter is const float* x",
               sent(saxpy, 1, out, x, 1));
  EXPECT_ERROR(ArgumentError, "is an int32 array",
               sent(saxpy, 1, x, static_cast<int*>(nullptr), 1));
  EXPECT_ERROR(ArgumentError, "is a read-only float32 array, but the parameter is float* y",
               sent(saxpy, 1, x, static_cast<const float*>(x), 1));
  EXPECT_ERROR(ArgumentError, "cast an address", sent(saxpy, 1, 0x1000UL, x, 1));
  EXPECT_ERROR(ArgumentError, "parameter is float a", sent(saxpy, x, x, x, 1));
  EXPECT_ERROR(ArgumentError, "Other array, but the parameter is Particle* out",
               sent(kernel("structs"), static_cast<Other*>(nullptr), Particle{}, float2{}));
  EXPECT_THAT(fake::record().launches, IsEmpty());
}

TEST_F(Arguments, AWrongStructIsRefused) {
  const Kernel structs = kernel("structs");
  EXPECT_ERROR(ArgumentError, "a float3 of 12 bytes, but the parameter is Particle value, of 16",
               sent(structs, particles, float3{}, float2{}));
  EXPECT_ERROR(ArgumentError, "an int2", sent(structs, particles, Particle{}, int2{}));
  EXPECT_ERROR(ArgumentError, "float2 shift", sent(structs, particles, Particle{}, 1.0));
  EXPECT_ERROR(ArgumentError, "const float* x", sent(kernel("saxpy"), 1, int2{}, x, 1));
}

TEST_F(Arguments, AnIntegerTakesNoFractionAndNothingOutOfRange) {
  const Kernel numbers = kernel("numbers");
  const auto call = [&](auto a, auto b, auto c, auto d, auto g) {
    sent(numbers, out, a, b, c, d, 0, 0, g, 0);
  };
  EXPECT_ERROR(ArgumentError, "argument 4 is the float64 2, but the parameter is int c",
               call(0, 0, 2.0, 0, 0));
  EXPECT_ERROR(ArgumentError, "signed char a, which holds -128 to 127", call(128, 0, 0, 0, 0));
  EXPECT_ERROR(ArgumentError, "the int32 -129", call(-129, 0, 0, 0, 0));
  EXPECT_ERROR(ArgumentError, "which holds 0 to 65535", call(0, 65536, 0, 0, 0));
  EXPECT_ERROR(ArgumentError, "the uint32 2147483648", call(0, 0, 1U << 31, 0, 0));
  EXPECT_ERROR(ArgumentError, "unsigned long long d", call(0, 0, 0, -1, 0));
  EXPECT_ERROR(ArgumentError, "bool g, which holds 0 to 1", call(0, 0, 0, 0, 2));
}

TEST_F(Arguments, AreCheckedEvenForAnEmptyGrid) {
  EXPECT_ERROR(ArgumentError, "argument 2",
               launch(Stream{}, {.grid = 0}, kernel("saxpy"), 1, 1, x, 1));
}

TEST_F(Arguments, AListIsCheckedAndOwnsItsValues) {
  ArgumentList list;
  {
    const double scale = 0.5;
    const short count = -2;
    list.add_value(&scale, {TypeKind::floating, 8}).add_array(x, type_of<float>(), true);
    list.add(x).add_value(&count, type_of<short>());
  }
  const ArgumentList copy = list;
  list.clear();
  EXPECT_THAT(sent(kernel("saxpy"), copy),
              ElementsAre(bytes_of(0.5F), bytes_of(x), bytes_of(x), bytes_of(-2)));

  list.add(1).add_array(x, {TypeKind::signed_integer, 4}).add(x).add(1);
  EXPECT_ERROR(ArgumentError, "argument 2 is an int32 array",
               launch(Stream{}, {}, kernel("saxpy"), list));
  EXPECT_ERROR(ArgumentError, "of 3 bytes", list.add_value(&out, {TypeKind::floating, 3}));
}

TEST_F(Arguments, AListMayBeLong) {
  std::string source = "extern \"C\" __global__ void many(int first";
  ArgumentList list;
  list.add(0);
  for (int index = 1; index < 200; ++index) {
    source += ", long long";
    list.add(index);
  }
  EXPECT_EQ(sent(Module{compile(source + ") {}")}.kernel("many"), list).at(199), bytes_of(199L));
}

TEST_F(Arguments, TheUncheckedFormPassesBytesThrough) {
  int bits = 7;
  const std::array<void*, 4> addresses{&bits, static_cast<void*>(&x), static_cast<void*>(&x),
                                       &bits};
  fake::record().argument_sizes = {4};
  launch_unchecked(Stream{}, {}, kernel("saxpy"), addresses.data());
  EXPECT_THAT(fake::record().launches.at(0).arguments, ElementsAre(bytes_of(7)));
}

TEST_F(Arguments, CodeFromElsewhereIsCheckedAsFarAsItShows) {
  const auto foreign = [](CodeType type) {
    return Module{ObjectCode::from_bytes(compile(test_data("runtime.cu"), type).bytes())}.kernel(
        "saxpy");
  };
  const Kernel from_ptx = foreign(CodeType::ptx);
  EXPECT_EQ(sent(from_ptx, 2.5, x, x, 3L).at(0), bytes_of(2.5F));
  EXPECT_ERROR(ArgumentError, "argument 4 is the float32 1", sent(from_ptx, 1, x, x, 1.0F));

  const Kernel from_cubin = foreign(CodeType::cubin);
  EXPECT_THAT(sent(from_cubin, 2.5F, x, x, -3),
              ElementsAre(bytes_of(2.5F), bytes_of(x), bytes_of(x), bytes_of(-3)));
  EXPECT_ERROR(ArgumentError, "shows only that it has 4 bytes", sent(from_cubin, 2.5, x, x, 3));
}

class ArrayArguments : public FakeDriverTest {
 protected:
  static Kernel taking(const std::string& type, bool is_c = false) {
    return Module{
        compile(std::string{"#include <kiln/strided_view.cuh>\nstruct Particle { int a[3]; };\n"} +
                (is_c ? "extern \"C\" " : "") + "__global__ void k(" + type + " x) {}")}
        .kernel("k");
  }

  std::array<float, 24> values_{};
};

TEST_F(ArrayArguments, AStridedViewGetsAddressShapeAndStrides) {
  const ArrayView view{&values_[4], {3, 2}, {8, -2}};
  const std::array<std::int64_t, 5> words{reinterpret_cast<std::int64_t>(&values_[4]), 3, 2, 8, -2};
  for (const bool is_c : {false, true}) {
    const Kernel target = taking("kiln::StridedView<const float, 2>", is_c);
    EXPECT_THAT(sent(target, view), ElementsAre(bytes_of(words)));
    EXPECT_THAT(sent(target, ArgumentList{}.add(ArrayView{view})), ElementsAre(bytes_of(words)));
  }
}

TEST_F(ArrayArguments, AStridedViewChecksElementsRankAndConstness) {
  const Kernel target = taking("kiln::StridedView<float, 1>");
  EXPECT_ERROR(ArgumentError, "is a float32 array of shape (2, 3)",
               sent(target, ArrayView{values_.data(), {2, 3}}));
  EXPECT_ERROR(ArgumentError, "is a read-only",
               sent(target, ArrayView<const float>{values_.data(), 2}));
  EXPECT_ERROR(ArgumentError, "is an int32 array", sent(target, ArrayView<int>{nullptr, 2}));
  EXPECT_ERROR(ArgumentError, "takes an array with its shape", sent(target, values_.data()));
  EXPECT_ERROR(ArgumentError, "Particle array",
               sent(taking("kiln::StridedView<Particle, 1>"), ArrayView<Particle>{nullptr, 2}));
}

TEST_F(ArrayArguments, APointerTakesOnlyAContiguousView) {
  const Kernel target = taking("float*");
  EXPECT_THAT(sent(target, ArrayView{values_.data(), {2, 1, 3}, {3, 77, 1}}),
              ElementsAre(bytes_of(values_.data())));
  EXPECT_ERROR(ArgumentError, "only a contiguous array",
               sent(target, ArrayView{values_.data(), {2, 3}, {1, 2}}));
}

}  // namespace
}  // namespace kiln::test
