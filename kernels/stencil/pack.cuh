// What it takes to have the compiler read wide, once and early.

template <class T, int size>
struct alignas(sizeof(T) * size < 16 ? sizeof(T) * size : 16) Pack {
  T values[size];
};

template <int size, class T>
__device__ __forceinline__ Pack<T, size> pack_of(const T* values) {
  Pack<T, size> pack;
#pragma unroll
  for (int lane = 0; lane < size; ++lane) {
    pack.values[lane] = values[lane];
  }
  return pack;
}

template <class T, int size>
__device__ __forceinline__ T read_lane(const Pack<T, size>* pack, int lane) {
  return pack->values[lane];
}

// Left to itself the compiler reads a pack one value at a time, and it does not merge equal reads
// in assembly. An integer of this size it both keeps whole and merges.
__device__ __forceinline__ float read_lane(const Pack<float, 4>* pack, int lane) {
  return __uint_as_float(unsigned(*reinterpret_cast<const __uint128_t*>(pack) >> (32 * lane)));
}

__device__ __forceinline__ float read_lane(const Pack<float, 2>* pack, int lane) {
  return __uint_as_float(
      unsigned(*reinterpret_cast<const unsigned long long*>(pack) >> (32 * lane)));
}

__device__ __forceinline__ double read_lane(const Pack<double, 2>* pack, int lane) {
  return __longlong_as_double(
      (long long)(*reinterpret_cast<const __uint128_t*>(pack) >> (64 * lane)));
}

/// Makes the compiler have the value here, and forget how it came about.
template <class T>
__device__ void pin(T& /*value*/) {}
#ifdef __CUDA_ARCH__
__device__ inline void pin(float& value) { asm volatile("" : "+f"(value)); }
__device__ inline void pin(double& value) { asm volatile("" : "+d"(value)); }
#endif

/// Keeps the reads that a tile's results need from sinking below any store, which may be to the
/// same array, or into its branch, where they would wait their turn.
template <class T, int size>
__device__ __forceinline__ void finish_reading(T (&results)[size]) {
#pragma unroll
  for (int at = 0; at < size; ++at) {
    pin(results[at]);
  }
#ifdef __CUDA_ARCH__
  asm volatile("" ::: "memory");
#endif
}
