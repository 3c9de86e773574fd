#include <cub/block/block_reduce.cuh>

extern "C" __global__ void block_sum(const float* x, float* sums) {
  using Reduce = cub::BlockReduce<float, 256>;
  __shared__ Reduce::TempStorage storage;
  const float sum = Reduce(storage).Sum(x[blockIdx.x * 256 + threadIdx.x]);
  if (threadIdx.x == 0) {
    sums[blockIdx.x] = sum;
  }
}
