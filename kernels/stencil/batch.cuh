/// The axes before a text's own. A launch takes their grids side by side, along its y and z.
template <int rank>
struct Batch {
  long long count;
  long long shape[rank];
};

/// The grid of a batch that a block works on.
template <int rank>
class BatchItem {
 public:
  __device__ explicit BatchItem(const Batch<rank>& batch)
      : number{blockIdx.y + gridDim.y * blockIdx.z}, exists{number < batch.count} {
    unsigned rest = number;
#pragma unroll
    for (int axis = rank - 1; axis >= 0; --axis) {
      index_[axis] = axis > 0 ? rest % unsigned(batch.shape[axis]) : rest;
      rest /= axis > 0 ? unsigned(batch.shape[axis]) : 1;
    }
  }

  /// Takes a pointer into the first grid to this one. The strides are in units of `T`.
  template <class T>
  __device__ __forceinline__ void move(T*& pointer, const long long* strides) const {
#pragma unroll
    for (int axis = 0; axis < rank; ++axis) {
      pointer += index_[axis] * strides[axis];
    }
  }

  const unsigned number;
  const bool exists;

 private:
  unsigned index_[rank];
};
