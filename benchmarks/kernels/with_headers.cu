#include <cmath>
#include <cstdint>

extern "C" __global__ void saxpy(float a, const float* x, float* y, std::int32_t n) {
  const std::int32_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    y[i] += a * x[i];
  }
}
