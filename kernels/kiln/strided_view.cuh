#pragma once

namespace kiln {

/// A kernel's parameter that takes an array of `Rank` axes with any strides. `T` is `const` if
/// the kernel only reads it.
template <class T, int Rank>
struct StridedView {
  static_assert(Rank >= 1 && Rank <= 8, "a StridedView has 1 to 8 axes");
  typedef T element_type;
  typedef T __kiln_viewed;  // How the signature's probe knows it.

  T* data;  ///< The element whose indices are all 0.
  long long shape[Rank];
  long long strides[Rank];  ///< In elements. They may be negative.

  /// The element at one index for each axis.
  template <class... Indices>
  __host__ __device__ T& operator()(Indices... indices) const {
    static_assert(sizeof...(Indices) == Rank, "give one index for each axis");
    const long long index[] = {static_cast<long long>(indices)...};
    long long offset = 0;
    for (int axis = 0; axis < Rank; ++axis) {
      offset += index[axis] * strides[axis];
    }
    return data[offset];
  }

  /// The element at `position` in C order, from 0 up to `size()`.
  __host__ __device__ T& flat(long long position) const {
    long long offset = 0;
    for (int axis = Rank - 1; axis > 0; --axis) {
      offset += position % shape[axis] * strides[axis];
      position /= shape[axis];
    }
    return data[offset + position * strides[0]];
  }

  __host__ __device__ long long size() const {
    long long count = 1;
    for (int axis = 0; axis < Rank; ++axis) {
      count *= shape[axis];
    }
    return count;
  }
};

}  // namespace kiln
