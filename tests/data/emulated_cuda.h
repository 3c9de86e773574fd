// Enough of CUDA to run a generated stencil on the host. A kernel with barriers gets a thread for
// each of a block's; any other runs them in turn.

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ static

static thread_local struct { unsigned x; } threadIdx, blockIdx;
static pthread_barrier_t block_barrier, warp_barriers[32];

static void* shared_bytes;
static void* shared_memory() { return shared_bytes; }

inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline long long llmin(long long a, long long b) { return a < b ? a : b; }
inline long long llmax(long long a, long long b) { return a > b ? a : b; }
inline long long llabs(long long a) noexcept { return a < 0 ? -a : a; }
template <class T> T rsqrt(T x) { return 1 / sqrt(x); }

inline void __syncthreads() { pthread_barrier_wait(&block_barrier); }

inline void __syncwarp() { pthread_barrier_wait(&warp_barriers[threadIdx.x / 32]); }

inline double __shfl_xor_sync(unsigned, double value, int distance) {
  static double lanes[1024];
  lanes[threadIdx.x] = value;
  pthread_barrier_wait(&warp_barriers[threadIdx.x / 32]);
  value = lanes[threadIdx.x ^ distance];
  pthread_barrier_wait(&warp_barriers[threadIdx.x / 32]);
  return value;
}

template <class T> T shuffle_by(T value, int distance) {
  static T lanes[2][1024];
  static thread_local int turn = 0;
  T* const slots = lanes[turn ^= 1];
  slots[threadIdx.x] = value;
  pthread_barrier_wait(&warp_barriers[threadIdx.x / 32]);
  return threadIdx.x % 32 + distance < 32 ? slots[threadIdx.x + distance] : value;
}
template <class T> T __shfl_up_sync(unsigned, T value, int distance) { return shuffle_by(value, -distance); }
template <class T> T __shfl_down_sync(unsigned, T value, int distance) { return shuffle_by(value, distance); }

template <class Arguments>
void emulate(void (*kernel)(Arguments), unsigned blocks, unsigned threads, void* arguments, bool has_barriers) {
  struct Job { void (*kernel)(Arguments); Arguments* arguments; unsigned blocks, thread; bool has_barriers; pthread_t handle; };
  const auto run_blocks = [](void* data) -> void* {
    const Job& job = *static_cast<Job*>(data);
    threadIdx.x = job.thread;
    for (blockIdx.x = 0; blockIdx.x < job.blocks; ++blockIdx.x) {
      job.kernel(*job.arguments);
      if (job.has_barriers) __syncthreads();  // The next block takes over its shared memory.
    }
    return nullptr;
  };
  pthread_barrier_init(&block_barrier, nullptr, threads);
  for (pthread_barrier_t& barrier : warp_barriers) pthread_barrier_init(&barrier, nullptr, 32);
  static Job jobs[1024];
  for (unsigned thread = 0; thread < threads; ++thread) {
    jobs[thread] = {kernel, static_cast<Arguments*>(arguments), blocks, thread, has_barriers};
    has_barriers ? void(pthread_create(&jobs[thread].handle, nullptr, run_blocks, &jobs[thread])) : void(run_blocks(&jobs[thread]));
  }
  for (unsigned thread = 0; has_barriers && thread < threads; ++thread) pthread_join(jobs[thread].handle, nullptr);
}

#define EMULATE(kernel, has_barriers)                                                    \
  extern "C" void emulate_##kernel(unsigned blocks, unsigned threads, unsigned shared, void* arguments) { \
    shared_bytes = memset(malloc(shared), 0xff, shared); /* NaN */                       \
    emulate(kernel, blocks, threads, arguments, has_barriers);                           \
    free(shared_bytes);                                                                  \
  }
