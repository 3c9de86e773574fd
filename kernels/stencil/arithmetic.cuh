// The operators and functions of the notation that C lacks, or lacks for some type.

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

template <class T>
__device__ T least(T a, T b) {
  return fmin(a, b);
}
__device__ inline long long least(long long a, long long b) { return llmin(a, b); }

template <class T>
__device__ T greatest(T a, T b) {
  return fmax(a, b);
}
__device__ inline long long greatest(long long a, long long b) { return llmax(a, b); }

template <class T>
__device__ T magnitude(T a) {
  return fabs(a);
}
__device__ inline long long magnitude(long long a) { return llabs(a); }

// As in NumPy, these two pass a NaN on.

template <class T>
__device__ T sign_of(T a) {
  return a > 0 ? T(1) : a < 0 ? T(-1) : a == 0 ? T(0) : a;
}

template <class T>
__device__ T clamped(T a, T low, T high) {
  const T raised = a < low || low != low ? low : a;
  return raised > high || high != high ? high : raised;
}
