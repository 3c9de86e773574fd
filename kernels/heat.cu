// One explicit step of heat conduction on a plate whose rim stays cold.

/// The heat that enters at a point of the unit square. Whoever links this file supplies it.
extern "C" __device__ float heat_source(float x, float y);

template <class Real>
__global__ void heat_step(const Real* __restrict__ u, Real* __restrict__ next, int size, Real dt) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= size - 1 || y >= size - 1) {
    return;
  }
  const int at = y * size + x;
  const Real laplacian = u[at - 1] + u[at + 1] + u[at - size] + u[at + size] - 4 * u[at];
  next[at] = u[at] + dt * (laplacian + heat_source(float(x) / size, float(y) / size));
}
