// NVRTC has a built-in `float pow(float, int)`, where C++ and nvcc compute in double. It cannot be
// removed, so a rival makes each call of it an error, and Kiln sends those calls to __kiln_pow.
#pragma once

inline namespace __kiln_rival {
__device__ double pow(float, int);
}

__device__ inline double __kiln_pow(double __x, double __y) { return pow(__x, __y); }

// For the other calls on the same line.
template <class _Base, class _Exponent>
__device__ auto __kiln_pow(const _Base& __x, const _Exponent& __y) -> decltype(pow(__x, __y)) {
  return pow(__x, __y);
}
