#include <cub/block/block_reduce.cuh>

extern "C" __device__ float combine(float a, float b);

// Each block leaves one value, so a second launch of one block finishes.
extern "C" __global__ void reduce(const float* in, long long count, float identity, float* out) {
  using Reduce = cub::BlockReduce<float, 256>;
  __shared__ Reduce::TempStorage storage;
  float value = identity;
#pragma unroll 1
  for (long long i = blockIdx.x * 256LL + threadIdx.x; i < count; i += gridDim.x * 256LL) {
    value = combine(value, in[i]);
  }
  value = Reduce(storage).Reduce(value, [](float a, float b) { return combine(a, b); });
  if (threadIdx.x == 0) {
    out[blockIdx.x] = value;
  }
}
