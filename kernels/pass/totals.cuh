/// What the warps of a pass leave of one reduction: a row for each of many steps.
struct Partials {
  /// All of a warp's threads must call it.
  template <class Operator, class Column>
  __device__ __forceinline__ void leave(double value, long long row) const {
    const long long item = blockIdx.y + gridDim.y * blockIdx.z;   // The grid of a batch.
    constexpr int warps = Column::threads / Column::stages / 32;  // That take one step.
    value = reduce_warp<Operator>(value);
    if (threadIdx.x % 32 == 0) {
      values[row * width + (item * gridDim.x + blockIdx.x) * warps + threadIdx.x / 32 % warps] =
          value;
    }
  }

  double* values;
  long long width;
};
