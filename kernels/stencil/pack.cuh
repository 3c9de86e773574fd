// Packs, and helpers that make the compiler read them with wide instructions, once and early.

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

template <int bytes>
struct WordOf {
  using Type = unsigned char;
};
template <>
struct WordOf<2> {
  using Type = unsigned short;
};
template <>
struct WordOf<4> {
  using Type = unsigned;
};
template <>
struct WordOf<8> {
  using Type = unsigned long long;
};
template <>
struct WordOf<16> {
  using Type = __uint128_t;
};

// Left to itself the compiler reads a pack one value at a time, and it does not merge equal reads
// in assembly. An integer of this size it both keeps whole and merges.
template <class T, int size>
__device__ __forceinline__ T read_lane(const Pack<T, size>* pack, int lane) {
  if constexpr (size == 1) {
    return pack->values[0];
  } else {
    const auto word = *reinterpret_cast<const typename WordOf<sizeof(T) * size>::Type*>(pack);
    const auto bits = typename WordOf<sizeof(T)>::Type(word >> (8 * sizeof(T) * lane));
    T value;
    memcpy(&value, &bits, sizeof(T));
    return value;
  }
}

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

/// The first value of a cell that is a run of `lanes`.
template <int lanes, class T, class Index>
__device__ __forceinline__ T* cell_at(T* field, Index index) {
  return reinterpret_cast<T*>(reinterpret_cast<T(*)[lanes]>(field) + index);
}

/// How many values of a run of `size` one instruction moves. Runs are aligned to that.
template <class T, int size>
constexpr int chunk_of = (size & -size) * sizeof(T) < 16 ? size & -size : 16 / sizeof(T);

template <int size, class T>
__device__ __forceinline__ T read_run(const T* run, int at) {
  constexpr int chunk = chunk_of<T, size>;
  return read_lane(reinterpret_cast<const Pack<T, chunk>*>(run) + at / chunk, at % chunk);
}

template <int size, class T>
__device__ __forceinline__ void write_run(T* run, const T* values) {
  constexpr int chunk = chunk_of<T, size>;
#pragma unroll
  for (int at = 0; at < size; at += chunk) {
    const Pack<T, chunk> pack = pack_of<chunk>(values + at);
    if constexpr (sizeof(T) < 4) {
      typename WordOf<sizeof(pack)>::Type word;
      memcpy(&word, &pack, sizeof(pack));
      *reinterpret_cast<decltype(word)*>(run + at) = word;
    } else {
      *reinterpret_cast<Pack<T, chunk>*>(run + at) = pack;
    }
  }
}

/// Prefetches into the L2 cache.
__device__ inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

/// An optimisation barrier: the compiler must have the value in a register here, and forgets how it
/// came about.
template <class T>
__device__ void materialise(T& /*value*/) {}
#ifdef __CUDA_ARCH__
__device__ inline void materialise(int& value) { asm volatile("" : "+r"(value)); }
__device__ inline void materialise(float& value) { asm volatile("" : "+f"(value)); }
__device__ inline void materialise(double& value) { asm volatile("" : "+d"(value)); }
#endif

/// Keeps the reads that a tile's results need from sinking below any store, which may be to the
/// same array, or into its branch, where they would wait their turn.
template <class T, int size>
__device__ __forceinline__ void finish_reading(T (&results)[size]) {
#pragma unroll
  for (int at = 0; at < size; ++at) {
    materialise(results[at]);
  }
#ifdef __CUDA_ARCH__
  asm volatile("" ::: "memory");
#endif
}
