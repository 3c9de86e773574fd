// Kernels for the tests of the runtime, on a GPU and on the stand-in for the driver.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

struct Particle {
  float position[3];
  int id;
};

enum class Mode : short { slow = 1, fast = 2 };

extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

extern "C" __global__ void numbers(double* out, signed char a, unsigned short b, int c,
                                   unsigned long long d, float e, double f, bool g, Mode h) {
  const double all[] = {double(a), double(b), double(c), double(d), e, f, double(g), double(h)};
  for (int i = 0; i < 8; ++i) out[i] = all[i];
}

__global__ void halves(float* out, __half a, __nv_bfloat16 b) {
  out[0] = a;
  out[1] = b;
}

extern "C" __global__ void structs(Particle* out, Particle value, float2 shift) {
  value.position[0] += shift.x;
  value.position[1] += shift.y;
  *out = value;
}

extern "C" __global__ void untyped(void* out, const void* in) { *(int*)out = *(const int*)in; }

__global__ void nothing() {}

__global__ void increment(int* value) { atomicAdd(value, 1); }

__global__ void __launch_bounds__(128) bounded() {}

__global__ void spin(unsigned long long nanoseconds) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now));
  while (now - start < nanoseconds);
}

// Reverses `count` values through dynamic shared memory, beside 4 KB of static.
__global__ void reverse(int* values, int count) {
  extern __shared__ int staged[];
  __shared__ int mirrored[1024];
  mirrored[threadIdx.x] = blockDim.x - 1 - threadIdx.x;
  for (int i = threadIdx.x; i < count; i += blockDim.x) staged[i] = values[i];
  __syncthreads();
  for (int i = mirrored[blockDim.x - 1 - threadIdx.x]; i < count; i += blockDim.x) {
    values[i] = staged[count - 1 - i];
  }
}

__constant__ float weights[4];
namespace lib {
__device__ int counter = 5;
}

__global__ void weigh(float* out) { *out = weights[0] + 10 * weights[3] + 100 * lib::counter++; }
