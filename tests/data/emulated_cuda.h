// Enough of CUDA to run a generated stencil on the host. A kernel with barriers gets a fibre for
// each thread of a block; any other runs them in turn.

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ static

static struct { unsigned x, y, z; } threadIdx, blockIdx, gridDim;

struct Barrier { unsigned size, arrived, round; };
static Barrier block_barrier, warp_barriers[32];

struct Fibre { void* place[8]; const Barrier* barrier; unsigned round; bool is_started, is_done; ucontext_t start; };
static Fibre fibres[1024];
static void* scheduler[8];

// Unlike swapcontext, these make no system call.
#define SWITCH __attribute__((noinline, no_sanitize("address", "undefined"))) static void
SWITCH jump(void** place) { __builtin_longjmp(place, 1); }
SWITCH suspend(Fibre& fibre) { if (!__builtin_setjmp(fibre.place)) jump(scheduler); }
SWITCH resume(Fibre& fibre) {
  if (__builtin_setjmp(scheduler)) return;
  if (fibre.is_started) jump(fibre.place);
  fibre.is_started = true;
  setcontext(&fibre.start);
}

static void wait_at(Barrier& barrier) {
  Fibre& own = fibres[threadIdx.x];
  own.barrier = &barrier;
  own.round = barrier.round;
  if (++barrier.arrived == barrier.size) barrier = {barrier.size, 0, barrier.round + 1};
  suspend(own);
}

static void* shared_bytes;
static void* shared_memory() { return shared_bytes; }

inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline float float_of_half(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline unsigned short half_of(float value) { return __builtin_bit_cast(unsigned short, _Float16(value)); }
inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline long long llmin(long long a, long long b) { return a < b ? a : b; }
inline long long llmax(long long a, long long b) { return a > b ? a : b; }
inline long long llabs(long long a) noexcept { return a < 0 ? -a : a; }
inline int min(int a, int b) { return a < b ? a : b; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
template <class T> T rsqrt(T x) { return 1 / sqrt(x); }

inline void __syncthreads() { wait_at(block_barrier); }

inline void __syncwarp() { wait_at(warp_barriers[threadIdx.x / 32]); }

inline double __shfl_xor_sync(unsigned, double value, int distance) {
  static double lanes[1024];
  lanes[threadIdx.x] = value;
  wait_at(warp_barriers[threadIdx.x / 32]);
  value = lanes[threadIdx.x ^ distance];
  wait_at(warp_barriers[threadIdx.x / 32]);
  return value;
}

template <class T> T shuffle_by(T value, int distance) {
  static T lanes[2][1024];
  T* const slots = lanes[warp_barriers[threadIdx.x / 32].round % 2];
  slots[threadIdx.x] = value;
  wait_at(warp_barriers[threadIdx.x / 32]);
  return threadIdx.x % 32 + distance < 32 ? slots[threadIdx.x + distance] : value;
}
template <class T> T __shfl_up_sync(unsigned, T value, int distance) { return shuffle_by(value, -distance); }
template <class T> T __shfl_down_sync(unsigned, T value, int distance) { return shuffle_by(value, distance); }

static void run_block(void (*body)(), unsigned threads) {
  constexpr size_t stack_size = 1 << 20;
  static char* stacks[1024];
  block_barrier = {threads};
  for (Barrier& barrier : warp_barriers) barrier = {32};
  for (unsigned thread = 0; thread < threads; ++thread) {
    Fibre& fibre = fibres[thread] = {};
    if (!stacks[thread]) stacks[thread] = static_cast<char*>(malloc(stack_size));
    getcontext(&fibre.start);
    fibre.start.uc_stack = {stacks[thread], 0, stack_size};
    makecontext(&fibre.start, body, 0);
  }
  // Each runs as far ahead as it may, and the order alternates, so that a missing barrier shows.
  for (unsigned done = 0, pass = 0; done < threads; ++pass) {
    bool has_moved = false;
    for (unsigned turn = 0; turn < threads; ++turn) {
      Fibre& fibre = fibres[threadIdx.x = pass % 2 ? threads - 1 - turn : turn];
      if (fibre.is_done || (fibre.barrier && fibre.barrier->round == fibre.round)) continue;
      resume(fibre);
      has_moved = true;
      done += fibre.is_done;
    }
    if (!has_moved) abort();  // Some thread has missed a barrier.
  }
}

template <class Arguments>
void emulate(void (*kernel)(Arguments), const unsigned* blocks, unsigned threads, void* arguments, bool has_barriers) {
  static struct { void (*kernel)(Arguments); Arguments* arguments; } job;
  job = {kernel, static_cast<Arguments*>(arguments)};
  gridDim = {blocks[0], blocks[1], blocks[2]};
  for (unsigned block = 0; block < gridDim.x * gridDim.y * gridDim.z; ++block) {
    blockIdx = {block % gridDim.x, block / gridDim.x % gridDim.y, block / gridDim.x / gridDim.y};
    for (threadIdx.x = 0; !has_barriers && threadIdx.x < threads; ++threadIdx.x) kernel(*job.arguments);
    if (!has_barriers) continue;
    run_block([] {
      job.kernel(*job.arguments);
      fibres[threadIdx.x].is_done = true;
      jump(scheduler);
    }, threads);
  }
}

template <class Arguments> constexpr size_t size_of_arguments(void (*)(Arguments)) { return sizeof(Arguments); }

#define EMULATE(kernel, has_barriers)                                                    \
  extern "C" const size_t size_##kernel = size_of_arguments(kernel);                     \
  extern "C" void emulate_##kernel(const unsigned* blocks, unsigned threads, unsigned shared, void* arguments) { \
    shared_bytes = memset(malloc(shared), 0xff, shared); /* NaN */                       \
    emulate(kernel, blocks, threads, arguments, has_barriers);                           \
    free(shared_bytes);                                                                  \
  }
