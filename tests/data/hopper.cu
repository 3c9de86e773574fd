// Kernels that need sm_90.

#include <cooperative_groups.h>

namespace cg = cooperative_groups;

__global__ void rotate_grid(int* values) {
  if (threadIdx.x == 0) values[blockIdx.x] = blockIdx.x;
  cg::this_grid().sync();
  if (threadIdx.x == 0) values[gridDim.x + blockIdx.x] = values[(blockIdx.x + 1) % gridDim.x];
}

__global__ void rotate_cluster(int* values) {
  __shared__ int own;
  const cg::cluster_group cluster = cg::this_cluster();
  own = blockIdx.x;
  cluster.sync();
  values[blockIdx.x] =
      *cluster.map_shared_rank(&own, (cluster.block_rank() + 1) % cluster.num_blocks());
  cluster.sync();
}

__global__ void __cluster_dims__(4) fours() {}

__global__ void chained(int* value) {
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
  const int before = *value;
  __nanosleep(20000);
  *value = 2 * before + 1;
}

struct alignas(64) CUtensorMap {
  unsigned long long opaque[16];
};

__global__ void load_tile(const __grid_constant__ CUtensorMap map, float* out, int x, int y) {
  alignas(128) __shared__ float tile[8];
  __shared__ unsigned long long barrier;
  const unsigned to = __cvta_generic_to_shared(tile);
  const unsigned done = __cvta_generic_to_shared(&barrier);
  asm volatile(
      "{ .reg .pred ready;\n"
      "mbarrier.init.shared.b64 [%1], 1;\n"
      "fence.proxy.async.shared::cta;\n"
      "mbarrier.arrive.expect_tx.shared.b64 _, [%1], 32;\n"
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%2, {%3, %4}], [%1];\n"
      "again: mbarrier.try_wait.parity.shared.b64 ready, [%1], 0;\n"
      "@!ready bra again; }" ::"r"(to), "r"(done), "l"(&map), "r"(x), "r"(y)
      : "memory");
  for (int i = 0; i < 8; ++i) out[i] = tile[i];
}
