// Every order of combination is fixed, so a reduction repeats exactly from run to run.

struct Sum {
  static __device__ double start() { return 0; }
  static __device__ double combine(double a, double b) { return a + b; }
};

// Unlike fmin and fmax, these pass a NaN on.
struct Min {
  static __device__ double start() { return __longlong_as_double(0x7ff0000000000000); }
  template <class T>
  static __device__ T combine(T a, T b) {
    return b < a || b != b ? b : a;
  }
};

struct Max {
  static __device__ double start() { return -Min::start(); }
  template <class T>
  static __device__ T combine(T a, T b) {
    return b > a || b != b ? b : a;
  }
};

template <class Operator>
__device__ double reduce_warp(double value) {
  for (int distance = 16; distance > 0; distance /= 2) {
    value = Operator::combine(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
}

/// Combines the values of a block's threads, all of which must call it.
template <class Operator, int threads>
__device__ void reduce_block(double value, double* result) {
  __shared__ double by_warp[threads / 32];
  value = reduce_warp<Operator>(value);
  if (threadIdx.x % 32 == 0) {
    by_warp[threadIdx.x / 32] = value;
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < threads / 32; ++warp) {
      value = Operator::combine(value, by_warp[warp]);
    }
    *result = value;
  }
  __syncthreads();
}

/// Combines what each block of a sweep has left.
template <class Operator, int threads>
__device__ void reduce_partials(const double* partials, long long count, double* result) {
  double value = Operator::start();
#pragma unroll 8
  for (long long at = threadIdx.x; at < count; at += threads) {
    value = Operator::combine(value, partials[at]);
  }
  reduce_block<Operator, threads>(value, result);
}
