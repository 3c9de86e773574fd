#include <cmath>
#include <complex>

#include "helpers/gpu_test.hpp"

namespace kiln::test {
namespace {

using SourcesOnGpu = GpuTest;
using ::testing::DoubleNear;
using ::testing::Pointwise;

TEST_F(SourcesOnGpu, TheStandardLibraryGivesTheHostsValues) {
  const Module module = load(R"(
    #include <algorithm>
    #include <cmath>
    #include <complex>
    #include <cstdint>
    #include <limits>
    #include <vector>
    inline std::vector<double> on_host() { return {}; }
    __global__ void k(double* out, std::int64_t n, float f) {
      int order[] = {int(n), 1, 5, 2};
      std::sort(order, order + 4);
      const double all[] = {std::sqrt(n), std::pow(f, 0.3), M_PI, double(std::isinf(INFINITY * f)),
                            double(std::isnan(NAN)), std::arg(std::complex<double>(f, n)),
                            std::abs(std::exp(std::complex<double>(f, n))), order[1] + 10.0 * order[2],
                            std::numeric_limits<float>::epsilon() * 1e7, double(INT64_MAX >> 60)};
      std::copy(all, all + 10, out);
    })");
  const Buffer<double> out{stream(), 10};
  launch(stream(), {}, module.kernel("k"), out, 3, 1.5);
  EXPECT_THAT(out.to_vector(stream()),
              Pointwise(DoubleNear(1e-12),
                        {std::sqrt(3.0), std::pow(1.5, 0.3), M_PI, 1.0, 1.0, std::atan2(3.0, 1.5),
                         std::exp(1.5), 32.0, 0x1p-23 * 1e7, 7.0}));
}

struct Weighted {
  float weight;
  std::complex<float> z;
  double d;
};

TEST_F(SourcesOnGpu, AComplexMemberLiesWhereTheHostPutIt) {
  const Module module = load(R"(
    #include <complex>
    struct Weighted { float weight; std::complex<float> z; double d; };
    __global__ void k(const Weighted* p, std::complex<float>* out) {
      *out = p->z * p->z;
      *out += p->weight;
    })");
  const Buffer in{stream(), std::vector{Weighted{1, {2, 3}, 4}}};
  const Buffer<std::complex<float>> out{stream(), 1};
  launch(stream(), {}, module.kernel("k"), in, out);
  EXPECT_THAT(out.to_vector(stream()), ElementsAre(std::complex<float>{-4, 12}));
}

TEST_F(SourcesOnGpu, KernelsThatNvccMadeRunAndAreChecked) {
  SKIP_WITHOUT_NVCC();
  const char* const source = R"(
    #include <string>
    struct Named { std::string name; };
    __device__ int offset = 1;
    template <class T> __global__ void size(T* out) { *out = sizeof(Named) + offset; }
    extern "C" __global__ void add(int* out, short n) { *out += n; }
    int main() { size<int><<<1, 1>>>(nullptr); })";
  for (const CodeType type : {CodeType::cubin, CodeType::ptx, CodeType::ltoir}) {
    const ObjectCode code = compile(source, type, {}, {.arch = device().arch()});
    const Module module{type == CodeType::ltoir ? Linker{{code}}.link() : code};
    const Buffer<int> out{stream(), 1};
    launch(stream(), {}, module.kernel("size<int>"), out);
    launch(stream(), {}, module.kernel("add"), out, 100);
    EXPECT_THAT(out.to_vector(stream()), ElementsAre(sizeof(std::string) + 101));
    EXPECT_THROW(launch(stream(), {}, module.kernel("add"), Buffer<float>{stream(), 1}, 1),
                 ArgumentError);
  }
}

TEST_F(SourcesOnGpu, CubThrustAndCurandRun) {
  const Module module = load(R"(
    #include <cub/cub.cuh>
    #include <curand_kernel.h>
    #include <thrust/complex.h>
    __global__ void k(double* out) {
      curandStatePhilox4_32_10_t state;
      curand_init(1, threadIdx.x, 0, &state);
      using Reduce = cub::BlockReduce<double, 1024>;
      __shared__ Reduce::TempStorage storage;
      const double total = Reduce(storage).Sum(curand_uniform_double(&state));
      if (threadIdx.x == 0) {
        out[0] = total / 1024;
        out[1] = thrust::sqrt(thrust::complex<double>(-4, 0)).imag();
      }
    })");
  const Buffer<double> out{stream(), 2};
  launch(stream(), {.block = 1024}, module.kernel("k"), out);
  EXPECT_THAT(out.to_vector(stream()), ElementsAre(DoubleNear(0.5, 0.04), DoubleNear(2, 1e-12)));
}

TEST_F(SourcesOnGpu, AnEditedHeaderChangesWhatRuns) {
  const TemporaryFolder folder;
  const Buffer<int> out{stream(), 1};
  for (const auto& [value, origin] :
       {std::pair{1, CacheOrigin::miss}, {2, CacheOrigin::miss}, {1, CacheOrigin::disk}}) {
    folder.write("value.h", "#define VALUE " + std::to_string(value));
    const ObjectCode code =
        Program{"#include <value.h>\n__global__ void k(int* x) { *x = VALUE; }",
                SourceType::cpp,
                {.include_paths = {folder.path()}, .cache = Cache{{.directory = folder / "cache"}}}}
            .compile();
    launch(stream(), {}, Module{code}.kernel("k"), out);
    EXPECT_THAT(out.to_vector(stream()), ElementsAre(value));
    EXPECT_EQ(code.origin(), origin);
  }
}

}  // namespace
}  // namespace kiln::test
