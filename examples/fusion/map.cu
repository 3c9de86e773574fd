// The back end defines PARAMETERS and VALUE.
extern "C" __global__ void map(float* out, long long count PARAMETERS) {
  const long long i = blockIdx.x * static_cast<long long>(blockDim.x) + threadIdx.x;
  if (i < count) {
    out[i] = VALUE;
  }
}
