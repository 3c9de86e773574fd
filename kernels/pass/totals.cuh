/// The partial results of one reduction in a pass: a row for each of many steps, with an entry for
/// each warp.
struct Partials {
  /// All of a warp's threads must call it.
  template <class Operator, class Column>
  __device__ __forceinline__ void store(double value, long long row) const {
    const long long item = blockIdx.y + gridDim.y * blockIdx.z;  // The grid of a batch.
    // The warps that take one step.
    constexpr int warps = Column::threads / Column::pipeline_warps / 32;
    value = reduce_warp<Operator>(value);
    if (threadIdx.x % 32 == 0) {
      values[row * width + (item * gridDim.x + blockIdx.x) * warps + threadIdx.x / 32 % warps] =
          value;
    }
  }

  double* values;
  long long width;
};
