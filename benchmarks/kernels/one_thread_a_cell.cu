// The usual kernel, for a fixed shape. It is given Real, SIZE, RANK, REACH, and the EXPRESSION.

#define AT2(y, x) u[at + (y) * SIZE + (x)]
#define AT3(z, y, x) u[at + ((z) * SIZE + (y)) * SIZE + (x)]

__device__ bool is_inside(int index) { return index >= REACH && index < SIZE - REACH; }

extern "C" __global__ void sweep(const Real* __restrict__ u, Real* __restrict__ next) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  const int z = blockIdx.z;
  const int at = (z * SIZE + y) * SIZE + x;
  if (is_inside(x) && is_inside(y) && (RANK == 2 || is_inside(z))) {
    next[at] = EXPRESSION;
  }
}
