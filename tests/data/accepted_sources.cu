// Programs that NVRTC alone compiles. Each starts at "//// Name", and nvcc must take it too, but for:
//   relaxed   nvcc needs --expt-relaxed-constexpr
//   nvrtc     it has been adapted to NVRTC, and nvcc need not take it
//   c++NN     the standard, if not 17
//   cuda12.N  the oldest toolkit that takes it

//// EveryCHeaderInBothSpellings c++11
#include <assert.h>
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <time.h>
#include <cassert>
#include <cfloat>
#include <cinttypes>
#include <climits>
#include <cmath>
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include "math.h"
#include "stdio.h"
struct S { char c; double d; };
static_assert(offsetof(S, d) == 8 && sizeof(std::max_align_t) >= 16, "");
__global__ void k(std::int64_t* o, std::ptrdiff_t n, std::nullptr_t*) {
  assert(n > 0);
  void* p = std::malloc(8);
  std::memset(p, 0, 8);
  std::memcpy(o, p, 8);
  std::free(p);
  std::printf("%" PRId64 " %zu\n", std::llabs(*o) + std::abs(n), std::size_t(EXIT_FAILURE));
}

//// IntegerTypesAreTheHosts
#include <cstdint>
#include <climits>
template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
static_assert(same<int64_t, long> && same<std::uint64_t, unsigned long> && same<int8_t, signed char>);
static_assert(same<intptr_t, long> && same<uintmax_t, unsigned long> && same<int_fast32_t, long>);
static_assert(same<decltype(INT64_MAX), long> && same<decltype(UINT64_C(1)), uint64_t>);
static_assert(same<decltype(UINT32_MAX), unsigned> && same<decltype(INT32_MIN), int>);
static_assert(SIZE_MAX == ~0ul && INT64_MIN + 1 == -INT64_MAX && UINT_FAST16_MAX == ULONG_MAX);
#if INTPTR_MAX != INT64_MAX || UINT8_MAX != 255 || LLONG_MIN >= 0 || CHAR_BIT != 8
#error the limits must work in conditions
#endif

//// FloatLimitsAreExact cuda12.8
#include <cfloat>
#include <cmath>
static_assert(FLT_MAX == 0x1.fffffep127f && FLT_MIN == 0x1p-126f && FLT_EPSILON == 0x1p-23f);
static_assert(DBL_MAX == 0x1.fffffffffffffp1023 && DBL_MIN == 0x1p-1022 && DBL_EPSILON == 0x1p-52);
static_assert(M_PI == 0x1.921fb54442d18p1 && M_E == 0x1.5bf0a8b145769p1 && M_SQRT1_2 * 2 == M_SQRT2);
constexpr float far = INFINITY;
static_assert(far > FLT_MAX && -HUGE_VAL < -DBL_MAX && sizeof(NAN) == 4 && sizeof(HUGE_VAL) == 8);
__constant__ float table[] = {INFINITY, -INFINITY, NAN};

//// Int64IsLongBeforeLibcudacxx
#include <cstdint>
#include <cuda/std/atomic>
#include <cuda/std/cstdint>
#include <cuda/std/type_traits>
static_assert(cuda::std::is_same_v<cuda::std::int64_t, long> && cuda::std::is_same_v<std::int64_t, long>);
static_assert(cuda::std::is_same_v<decltype(INT64_MAX), long>);
__global__ void k(cuda::std::atomic<uint64_t>* a) { a->fetch_add(1); }

//// Int64IsLongAfterLibcudacxx: cuda12.9
#include <cuda/std/limits>
#include <cuda/std/cfloat>
#include <cuda/std/climits>
#include <cuda/std/cstdint>
#include <float.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>
static_assert(cuda::std::is_same_v<uintptr_t, unsigned long>);
__global__ void k(float* o) { *o = FLT_MAX / INT_MAX; }

//// MathsOverloads relaxed
#include <cmath>
template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
__global__ void k(float* o, float f, double d, int i, unsigned u, int* e) {
  static_assert(same<decltype(std::sqrt(f)), float> && same<decltype(std::sqrt(i)), double>);
  static_assert(same<decltype(std::fmax(f, d)), double> && same<decltype(std::pow(i, i)), double>);
  static_assert(same<decltype(std::abs(f)), float> && same<decltype(std::abs(i)), int>);
  static_assert(same<decltype(std::isnan(f)), bool> && same<decltype(std::lround(f)), long>);
  *o = std::atan2(f, d) + std::pow(f, 2) + std::pow(2, f) + std::floor(u) + std::fma(f, d, d) +
       std::ldexp(f, i) + std::frexp(f, e) + std::modf(f, o) + std::signbit(d) + std::isfinite(f) +
       std::hypot(f, f) + std::copysign(1.0, f) + std::log2(i) + std::erf(f) + ldexp(1, i);
}

//// UsingNamespaceStd
#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdlib>
#include <limits>
#include <utility>
using namespace std;
__global__ void k(float* o, double d, int i) {
  *o = sqrt(*o) + abs(d) + abs(i) + exp(d) + pow(d, 2) + min(i, 2) + max(*o, 1.f) + isnan(d) + fabs(*o);
}

//// MathsBesideLibcudacxxs relaxed
#include <cmath>
#include <cuda/std/cmath>
__global__ void k(double* o, int i) {
  using std::sqrt;
  *o = sqrt(*o) + std::sqrt(i) + cuda::std::sqrt(i) + cuda::std::pow(*o, i) + cuda::std::isnan(*o);
}

//// OwnTemplateOfAMathsName
#include <math.h>
struct Dual { float v; };
__device__ Dual sqrt(Dual x) { return {sqrtf(x.v)}; }
template <class T> __device__ T fmax(T a, T b, T c) { return fmax(a, fmax(b, c)); }
__global__ void k(Dual* o) { o->v = fmax(sqrt(*o).v, 1.f, 2.f); }

//// MixedMathsWithNoInclude relaxed
__global__ void k(double* o, float f, int i) { *o = sqrt(i) + pow(2, i) + fmax(f, 0.0) + log2(8); }

//// StdWithNoInclude
template <class T> __device__ std::enable_if_t<std::is_floating_point_v<T>, T> f(T x) { return std::exp(x); }
__global__ void k(float* o, std::size_t n) { o[n] = f(std::move(*o)); }

//// TypesWithNoInclude
__global__ void k(int64_t* a, int32_t b, uint c, ushort d, ulong e, ssize_t f, u_int8_t g) {
  *a = b + c + d + e + f + g + UINT_MAX + LLONG_MAX / RAND_MAX + offsetof(int2, y) + M_SQRT2;
}

//// OwnMacrosBesideTheImplicitOnes
#ifndef M_PI
#define M_PI 3.14f
#endif
#define INFINITY __int_as_float(0x7f800000)
typedef unsigned int uint;
static_assert(sizeof(M_PI) == 8);
__global__ void k(float* o, uint n) { o[n] = INFINITY; }

//// PlatformMacros
#if !defined(__GNUC__) || __GNUC__ < 5 || !defined(__NVCC__) || !defined(__unix__) || __CHAR_BIT__ != 8
#error compiler
#endif
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || !__BYTE_ORDER__ || __SIZEOF_POINTER__ != 8
#error layout
#endif
#if !(defined(__x86_64__) || defined(__aarch64__)) || !defined(__linux__)
#error host
#endif
#include <cooperative_groups.h>
#include <cuda_fp16.h>
#include <cub/block/block_reduce.cuh>
#include <cuda/atomic>
struct __attribute__((aligned(16))) S { __SIZE_TYPE__ n; };
__global__ void k(S* s) { s->n = __builtin_expect(s->n, 0) + __INT_MAX__; }

//// Int128WhereItIsDefined
#ifndef __SIZEOF_INT128__
#error nvcc has it
#endif
#include <type_traits>
__global__ void k(__uint128_t* o, __int128 x) { *o *= x; }

//// NdebugCountsAtTheInclude
#define NDEBUG
#include <cassert>
__global__ void k() { assert(undeclared); }

//// TypeTraits
#include <type_traits>
#include <utility>
#include <initializer_list>
#include <new>
template <class T, std::size_t... I> __device__ T sum(const T* x, std::index_sequence<I...>) {
  T total{};
  (void)std::initializer_list<int>{(total += x[I], 0)...};
  return total;
}
static_assert(std::is_same<std::decay_t<const int&>, std::make_signed_t<unsigned>>::value, "");
static_assert(std::is_same<decltype(std::declval<int>() + 1.0), std::common_type_t<int, double>>::value, "");
__global__ void k(float* o) { new (o) float{sum(o, std::make_index_sequence<3>{})}; }

//// Containers relaxed
#include <array>
#include <functional>
#include <iterator>
#include <limits>
#include <optional>
#include <tuple>
#include <utility>
struct Own {};
namespace std { template <> struct numeric_limits<Own> { static constexpr int digits = 1; }; }
static_assert(std::tuple_size_v<std::tuple<int, Own>> == 2 && std::tuple_size<std::array<int, 3>>::value == 3);
__global__ void k(float* o, std::array<float, 3> a) {
  const auto [x, y] = std::make_pair(a[0], std::size(a));
  const std::optional<int> maybe = 2;
  *o = std::plus<>{}(x, y) + std::get<1>(std::make_tuple(1, 2.f)) + std::get<2>(a) + *maybe +
       std::numeric_limits<float>::infinity() + std::numeric_limits<int>::max();
}

//// Algorithms relaxed c++20 cuda12.9
#include <algorithm>
#include <bit>
#include <concepts>
#include <memory>
#include <numbers>
#include <numeric>
#include <ratio>
#include <span>
#include <variant>
#include <bitset>
constexpr int sorted = [] { int a[] = {3, 1, 2}; std::sort(a, a + 3); return 100 * a[0] + 10 * a[1] + a[2]; }();
static_assert(sorted == 123 && std::kilo::num == 1000);
template <std::integral T> __device__ T f(std::span<T> s) { return std::accumulate(s.begin(), s.end(), T{}); }
__global__ void k(int* o) {
  std::swap(o[0], o[1]);
  *std::addressof(*o) = std::clamp(*o, 0, std::max({1, 2})) + *std::lower_bound(o, o + 4, 2) + f(std::span<int>{o, 4}) +
       std::bit_cast<int>(std::numbers::pi_v<float>) + std::gcd(*o, 4) + std::to_integer<int>(std::byte{1} << 2);
}

//// Complex relaxed c++20
#include <complex>
#include <cmath>
__global__ void k(std::complex<float>* z) { *z = std::conj(*z) * z[1] + std::real(*z) + std::abs(z->imag()); }

//// ComplexFunctionsOnTheDevice nvrtc
#include <complex>
using namespace std;
__global__ void k(complex<double>* z) { *z = std::exp(*z) * sqrt(*z) + std::abs(*z) + std::pow(*z, 2.0) + abs(-1.0); }

//// HalfTypesAndWmma
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <mma.h>
#include <cmath>
#include <cstdint>
using namespace nvcuda;
__global__ void k(const half* a, float* c, __nv_bfloat16 b, __nv_fp8_e4m3 e) {
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> x;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> y;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> z;
  wmma::fill_fragment(z, float(b) + float(e));
  wmma::load_matrix_sync(x, a, 16);
  wmma::load_matrix_sync(y, a, 16);
  wmma::mma_sync(z, x, y, z);
  wmma::store_matrix_sync(c, z, 16, wmma::mem_row_major);
}

//// CooperativeGroups
#include <stdint.h>
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;
__global__ void k(uint32_t* o, int64_t n) {
  const auto tile = cg::tiled_partition<32>(cg::this_thread_block());
  o[n] = cg::reduce(tile, *o, cg::plus<uint32_t>()) + cg::inclusive_scan(tile, *o);
}

//// Curand
#include <curand_kernel.h>
__global__ void k(float* o) {
  curandStatePhilox4_32_10_t a;
  curandState b;
  curand_init(1, threadIdx.x, 0, &a);
  curand_init(1, threadIdx.x, 0, &b);
  *o = curand_normal(&a) + curand_uniform(&b) + curand_poisson(&b, 2.0);
}

//// CurandsHostHeaderToo
#include <curand.h>
#include <curand_kernel.h>
__global__ void k(curandState* s, float* o) { *o = curand_uniform(s); }

//// ToolkitHeaders
#include <cuComplex.h>
#include <cuda.h>
#include <cuda_awbarrier.h>
#include <cuda_pipeline.h>
#include <cuda_runtime.h>
#include <cuda_runtime_api.h>
#include <device_launch_parameters.h>
#include <math_constants.h>
#include <vector_functions.h>
#include <vector_types.h>
__global__ void k(const __grid_constant__ CUtensorMap map, cuFloatComplex* z) {
  cudaGridDependencySynchronize();
  *z = cuCmulf(*z, make_cuFloatComplex(CUDART_PI_F, CUDA_VERSION));
}

//// Libcudacxx
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/std/array>
#include <cuda/std/complex>
#include <cuda/std/tuple>
#include <cstdint>
#include <type_traits>
__global__ void k(cuda::std::complex<float>* z, std::uint64_t n) {
  __shared__ cuda::std::array<int, 2> pair;
  z[n] = cuda::std::exp(*z) + float(pair[0] = 1);
}

//// CubThroughItsUmbrella cuda12.9
#include <cstdint>
#include <cub/cub.cuh>
__global__ void k(int64_t* o) {
  using Sort = cub::BlockRadixSort<int64_t, 64, 2>;
  using Scan = cub::BlockScan<int64_t, 64>;
  __shared__ union { Sort::TempStorage sort; Scan::TempStorage scan; } storage;
  int64_t keys[2];
  cub::LoadDirectBlocked(threadIdx.x, o, keys);
  Sort(storage.sort).Sort(keys);
  Scan(storage.scan).ExclusiveSum(keys[0], o[threadIdx.x]);
}

//// ThrustComplex cuda12.9
#include <math.h>
#include <thrust/complex.h>
#include <thrust/pair.h>
__global__ void k(thrust::complex<double>* z) { *z = thrust::exp(*z) * thrust::abs(z[1]) + thrust::polar(1.0, M_PI); }

//// HostHelpers
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>
using std::cout;
#define CHECK(call) do { if (call != cudaSuccess) { fprintf(stderr, "}"); exit(1); } } while (0)
struct Grid {
  int n;
  Grid() = default;
  Grid(int size) : n{size}, spare(0) { std::cout << size; }
  int bytes() const;
  std::string name() const { return std::to_string(n); }
  template <class T> T as() const { return T(n); }
  friend std::ostream& operator<<(std::ostream& out, const Grid& grid) { return out << grid.n; }
  bool operator==(const Grid& other) const noexcept { return n == other.n; }
  __host__ __device__ int twice() const { return 2 * n; }
  std::vector<int> sizes() const { return {n}; }
  static int count;
 private:
  int spare;
};
int Grid::bytes() const { return 4 * n; }
int Grid::count = 0;
static std::vector<float> history;
static const std::string label = "grid";
FILE* open_log() { return fopen("log", "w"); }
std::vector<std::string> names() { return {label}; }
static int seed = std::rand();
constexpr int blocks(int n) { return (n + 63) / 64; }
__host__ inline void fail(const char* why) { throw std::runtime_error(why); }
constexpr int count = blocks(256);
__global__ void k(int* o, Grid g) { __shared__ int t[count]; t[0] = g.twice(); *o = t[*o]; }
extern "C" void run(int* o, const std::vector<Grid>& grids) {
#ifdef VERBOSE
  if (grids.size() > 1) {
#else
  if (!grids.empty()) {
#endif
    k<<<blocks(grids[0].n), 64>>>(o, grids[0]);
  }
  CHECK(cudaDeviceSynchronize());
}
void remember(float x) { history.push_back(x); }
int main() { run(nullptr, {}); cout << label; }

//// HostHelpersThatAMacroDefines
#define GETTER(name) int get_##name() { return 1; }
GETTER(a)
GETTER(b) __global__ void k(int* o) { *o = 1; }

//// HostCodeBehindAHostDeviceFunction
inline int on_host() { return 1; }
__host__ __device__ int either() {
#ifdef __CUDA_ARCH__
  return 2;
#else
  return on_host();
#endif
}
__global__ void k(int* o) { *o = either(); }

//// HostClassesThatNoKernelReaches
#include <sys/time.h>
#include <map>
#include <string>
struct Lap { timeval began; std::map<std::string, double> seconds; void begin() { gettimeofday(&began, nullptr); } };
struct Laps : Lap { Lap best; };
__global__ void k(float* o) { *o = 1; }
int main() { Laps{}.begin(); }

//// HostBodiesOfAnyKind
#include <fcntl.h>
#include <sys/stat.h>
#include <ostream>
#define PRINTABLE(T) inline std::ostream& operator<<(std::ostream& out, const T& v) { return out << v.bits; }
struct Key { unsigned bits; };
PRINTABLE(Key)
__global__ void k(Key* key) { key->bits = 1; }
float last(int n) { float all[n]; all[0] = 1; return all[0]; }
long size_of(const char* path) { struct stat facts; fstat(open(path, O_RDONLY), &facts); return facts.st_size; }
template <class T> void run(T* key) { k<<<1, 1>>>(reinterpret_cast<Key*>(key)); }
template void run(int*);

//// TheToolkitsHostHeaders cuda12.9
#include <cuda_profiler_api.h>
#include <curand.h>
#include <curand_kernel.h>
#include <nvrtc.h>
#include <thrust/host_vector.h>
static curandGenerator_t generator;
__device__ void complain(cudaError_t status) { if (status != cudaSuccess) printf("%d", int(status)); }
__global__ void k(curandState* s, float* o) { *o = curand_uniform(s); }
int main() { cudaProfilerStart(); return curandDestroyGenerator(generator); }

//// GnuKeywords
#pragma GCC diagnostic ignored "-Wshadow"
struct Cell { __extension__ union { float value; unsigned bits; }; };
#define SMALLER(a, b) ({ __typeof__(a) l = (a), r = (b); l < r ? l : r; })
__global__ void k(Cell* __restrict cell, float top) { cell->value = SMALLER(cell->value, top); }

//// IncludesInsideExternC
extern "C" {
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
__global__ void k(float* o, uint8_t n) { *o = sqrtf(n); }
}

//// LambdasInConstantFunctions
template <class F> __host__ __device__ constexpr auto twice(F f, int x) { return f(f(x)); }
template <class T> __host__ __device__ constexpr auto grow(T x) { return twice([](auto v) { return v + 3; }, x); }
static_assert(grow(1) == 7);
__global__ void k(int* o) { *o = grow(*o); }

//// TimeAfterLibcudacxx
#include <cuda/barrier>
#include <time.h>
long seed() { return time(nullptr); }

//// TimeBeforeLibcudacxx
#include <time.h>
#include <cuda/barrier>
long seed() { return time(nullptr); }

//// NamesThatALibraryDeclaresForNvrtc
#ifdef __CUDACC_RTC__
namespace lib { enum { FP_NAN, FP_ZERO }; }
#endif
int on_host() { return 1; }
__global__ void k() {}

//// NamesInOtherAlphabets
struct Größe { float Δt; };
__global__ void k(float* o, Größe* g) { const float α = g->Δt; *o = α; printf("α"); }

//// OwnIntegerTypes nvrtc
typedef long long int64_t;
using uint64_t = unsigned long long;
#include <cooperative_groups.h>
#include <cuda/std/cstdint>
__global__ void k(uint64_t* o, int64_t n) { atomicAdd(o, n); }

//// OwnConstantsOfReservedNames nvrtc
constexpr int INT_MAX = 2147483647;
constexpr double M_PI = 3.14;
enum { NAN, EOF };
struct uint { int x; };
__global__ void k(double* o, uint u) { *o = INT_MAX * M_PI + NAN + u.x; }

//// OwnNamespaceStd nvrtc
namespace std {
template <class A, class B> struct is_same { static constexpr bool value = false; };
__device__ inline float sqrt(float x) { return sqrtf(x); }
}
__global__ void k(float* o) { *o = std::is_same<int, char>::value + std::sqrt(*o); }

//// HostBranchThatNvrtcNeverTook nvrtc
#if defined(__linux__) || __has_include(<vector>)
#include <sys/mman.h>
#endif
__global__ void k() {}

//// OldAndHostSpellings
#include <chrono>
using namespace std::chrono;
using namespace std::chrono_literals;
__global__ void k(int* o) { for (register int i = 0; i < 2; ++i) o[i] = i; }

//// AHostTemplateNamedAsADeviceOne
#include <cstdio>
namespace lib { template <class T> __device__ T total(T x) { return x; } }
template <class T> void total(T* x) { fflush(stdout); }
template void total<int>(int*);

//// AFeatureOfALaterStandard
#include <type_traits>
#ifdef __cpp_lib_remove_cvref
#error
#endif

//// ASuppliedMacroThatIsUsedAndThenDeclared
__device__ int early() { return FP_ZERO; }
#ifdef __CUDACC_RTC__
namespace lib { enum { FP_NAN, FP_INFINITE, FP_ZERO }; }
#endif
static_assert(FP_ZERO == 2);

//// Constraints: c++20
#include <cstdio>
template <class T> concept Small = sizeof(T) < 4;
template <class T> struct W { static constexpr int v = 1; };
template <class T> requires Small<T> && (alignof(T) == 1) struct W<T> { static constexpr int v = 2; };
template <class T> requires requires(T t) { -t; } void show(T) { fflush(stdout); }
static_assert(W<char>::v == 2);
