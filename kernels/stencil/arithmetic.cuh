// The operators of the notation that C lacks.

/// As in Python, the remainder has the divisor's sign.
template <class T>
__device__ T modulo(T a, T b) {
  const T rest = fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

__device__ inline long long modulo(long long a, long long b) {
  const long long rest = b == 0 || b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <int exponent, class T>
__device__ T power(T base) {
  if constexpr (exponent < 0) {
    return 1 / power<-exponent>(base);
  } else if constexpr (exponent < 2) {
    return exponent == 0 ? T(1) : base;
  } else {
    return power<exponent / 2>(base) * power<exponent - exponent / 2>(base);
  }
}
