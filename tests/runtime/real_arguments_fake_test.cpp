// What kernels are really given, and what would fault.

#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <vector_types.h>

#include <complex>

#include "helpers/fake_driver_test.hpp"

namespace c10 {
struct Half {
  std::uint16_t bits;
};
}  // namespace c10

namespace kiln::test {
namespace {

class RealArguments : public FakeDriverTest {
 protected:
  static Kernel taking(const std::string& type) {
    return Program{R"(
        #include <cuda_bf16.h>
        #include <cuda_fp8.h>
        #include <kiln/strided_view.cuh>
        namespace cutlass { struct half_t { short bits; }; struct bfloat16_t { short bits; }; }
        struct alignas(32) Wide { float values[8]; };
        __global__ void k()" +
                   type + " x) {}"}
        .kernel("k");
  }

  template <class T>
  static DeviceSpan<T> span(std::size_t count, std::uintptr_t address = 0x1000) {
    return {std::bit_cast<T*>(address), count};
  }

  static bool passes(const std::string& type, const auto& argument) {
    return sent(taking(type), argument).at(0) == bytes_of(0x1000L);
  }
};

TEST_F(RealArguments, NumbersGoToPointersToTheirVectors) {
  EXPECT_TRUE(passes("float4*", span<float>(8)));
  EXPECT_TRUE(passes("const __half2*", span<__half>(2)));
  EXPECT_TRUE(passes("uchar3*", ArrayView{span<unsigned char>(12), {2, 2, 3}}));
  EXPECT_TRUE(passes("longlong2*", span<std::int64_t>(2).data()));
  EXPECT_TRUE(passes("__nv_fp8x4_e4m3*", span<__nv_fp8_e4m3>(4)));
  EXPECT_ERROR(ArgumentError, "its 7 numbers are no whole count of float4",
               sent(taking("float4*"), span<float>(7)));
  EXPECT_ERROR(ArgumentError, "reinterpret(array)", sent(taking("float4*"), span<int>(8)));
  EXPECT_ERROR(ArgumentError, "reinterpret(array)", sent(taking("float*"), span<float4>(8)));
  EXPECT_ERROR(ArgumentError, "e4m3 array", sent(taking("__nv_fp8_e5m2*"), span<__nv_fp8_e4m3>(4)));
}

TEST_F(RealArguments, SixteenBitTypesAgreeUnderAnyName) {
  EXPECT_TRUE(passes("cutlass::half_t*", span<__half>(1)));
  EXPECT_TRUE(passes("__half*", span<c10::Half>(1)));
  EXPECT_ERROR(ArgumentError, "reinterpret", sent(taking("cutlass::bfloat16_t*"), span<__half>(1)));
  EXPECT_THAT(sent(taking("cutlass::half_t"), 1.5), ElementsAre(bytes_of(__float2half(1.5F))));
  EXPECT_THAT(sent(taking("cutlass::bfloat16_t"), 1.5), ElementsAre("\xc0\x3f"));
  EXPECT_THAT(sent(taking("float"), c10::Half{0x3e00}), ElementsAre(bytes_of(1.5F)));
}

TEST_F(RealArguments, AddressesAndBytesGoToPointers) {
  EXPECT_TRUE(passes("float**", span<std::int64_t>(2)));
  EXPECT_TRUE(passes("const void* const*", span<std::uint64_t>(2)));
  EXPECT_TRUE(passes("Wide*", span<std::byte>(32)));
  EXPECT_TRUE(passes("float*", CUdeviceptr{0x1000}));
  EXPECT_TRUE(passes("float*", ArgumentList{}.add(CUdeviceptr{0x1000})));
  EXPECT_ERROR(ArgumentError, "int32 array", sent(taking("float**"), span<int>(2)));
  EXPECT_ERROR(ArgumentError, "cast an address", sent(taking("float*"), std::size_t{0x1000}));
}

TEST_F(RealArguments, ReinterpretWaivesOnlyTheTypeAndTheOrderOfAxes) {
  const Kernel target = taking("int4*");
  const auto view = [](Extents strides) {
    return ArrayView{span<float>(0).data(), {2, 4}, strides};
  };
  EXPECT_TRUE(passes("int4*", reinterpret(span<float>(3))));
  EXPECT_TRUE(passes("int4*", reinterpret(view({1, 2}))));
  EXPECT_TRUE(passes("int4*", ArgumentList{}.add(reinterpret(view({1, 2})))));
  const Buffer<double> buffer{Stream{}, 2};
  EXPECT_THAT(sent(target, reinterpret(buffer)), ElementsAre(bytes_of(buffer.data())));
  for (const Extents& strides : {Extents{8, 1}, Extents{0, 1}, Extents{-4, 1}}) {
    EXPECT_ERROR(ArgumentError, "must fill a run of memory",
                 sent(target, reinterpret(view(strides))));
  }
  EXPECT_ERROR(ArgumentError, "read-only", sent(target, reinterpret(span<const float>(4))));
  EXPECT_ERROR(ArgumentError, "aligned to 16", sent(target, reinterpret(span<float>(4, 0x1008))));
  EXPECT_ERROR(ArgumentError, "no memory", sent(target, reinterpret(span<float>(4, 0))));
}

TEST_F(RealArguments, ElementsWithNoMemoryAreRefused) {
  EXPECT_ERROR(ArgumentError, "no memory", sent(taking("float*"), span<float>(4, 0)));
  EXPECT_ERROR(ArgumentError, "no memory", sent(taking("void*"), span<float>(4, 0)));
  EXPECT_ERROR(ArgumentError, "no memory",
               sent(taking("kiln::StridedView<float, 1>"), ArrayView<float>{nullptr, 4}));
  EXPECT_THAT(sent(taking("float*"), span<float>(0, 0)), ElementsAre(bytes_of(0L)));
}

TEST_F(RealArguments, AMisalignedArrayIsRefused) {
  EXPECT_ERROR(ArgumentError, "aligned to 4 bytes; the array starts 2 past",
               sent(taking("float*"), span<float>(1, 0x1002)));
  EXPECT_ERROR(ArgumentError, "aligned to 16", sent(taking("float4*"), span<float>(4, 0x1008)));
  EXPECT_ERROR(ArgumentError, "aligned to 8",
               sent(taking("float2*"), span<std::complex<float>>(1, 0x1004)));
  EXPECT_ERROR(ArgumentError, "aligned to 32", sent(taking("Wide*"), span<std::byte>(32, 0x1010)));
  EXPECT_ERROR(ArgumentError, "aligned to 8",
               sent(taking("kiln::StridedView<double, 1>"), ArrayView{span<double>(1, 0x1004), 1}));
  EXPECT_THAT(sent(taking("float3*"), span<float>(3, 0x1004)), ElementsAre(bytes_of(0x1004L)));
  const Kernel foreign =
      Module{ObjectCode::from_bytes(taking("float4*").module().code().bytes())}.kernel("k");
  EXPECT_ERROR(ArgumentError, "aligned to 16", sent(foreign, span<float>(4, 0x1008)));
}

TEST_F(RealArguments, AVectorValueTakesOnlyItsOwnNumbers) {
  const std::array<double, 3> right{1, 2, 3};
  EXPECT_THAT(sent(taking("double3"), right), ElementsAre(bytes_of(right)));
  EXPECT_THAT(sent(taking("double3"), ArgumentList{}.add(right)), ElementsAre(bytes_of(right)));
  EXPECT_THAT(sent(taking("dim3"), int3{1, 2, 3}), ElementsAre(bytes_of(int3{1, 2, 3})));
  EXPECT_ERROR(ArgumentError,
               "is 3 int64 numbers, but the parameter is double3 x, of 24 bytes: 3 float64",
               sent(taking("double3"), std::array<long, 3>{1, 2, 3}));
  EXPECT_ERROR(ArgumentError, "float4", sent(taking("float4"), std::complex<double>{}));
}

TEST_F(RealArguments, ASmallTensorMapGetsTheRemedyOnBlackwellAlone) {
  const Buffer<float> memory{Stream{}, 1 << 16};
  const auto has_bit_85 = [&](int major, int rows) {
    fake::record().attributes_of_device_0[CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = major;
    const TensorMap map{ArrayView{memory, {rows, 16}, {32, 1}}, {1, 4}};
    return (std::bit_cast<std::array<std::uint64_t, 16>>(map)[1] >> 21 & 1) != 0;
  };
  EXPECT_FALSE(has_bit_85(10, 1000));
  EXPECT_FALSE(has_bit_85(12, 1000));
  EXPECT_TRUE(has_bit_85(10, 2000));
  EXPECT_TRUE(has_bit_85(9, 1000));
}

}  // namespace
}  // namespace kiln::test
