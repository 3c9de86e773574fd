// Built into shipped.cpp by kiln_add_fatbin.
__constant__ float bias;
template <class T>
__global__ void gain(const T* in, T* out, INDEX count, T factor) {
  const INDEX i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) {
    out[i] = factor * in[i] + bias;
  }
}
