// The elements of arrays that are not made of the type of the arithmetic.

#ifdef __CUDACC__
__device__ inline float float_of_half(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

__device__ inline unsigned short half_of(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#endif

struct Half {
  __device__ operator float() const { return float_of_half(bits); }

  static __device__ Half nearest_to(float value) { return {half_of(value)}; }

  unsigned short bits;
};

struct BFloat {
  __device__ operator float() const { return __uint_as_float(unsigned(bits) << 16); }

  static __device__ BFloat nearest_to(float value) {
    const unsigned all = __float_as_uint(value);
    return {(unsigned short)(value != value ? 0x7fff : (all + 0x7fff + (all >> 16 & 1)) >> 16)};
  }

  unsigned short bits;
};

/// Converts to float by rounding to odd. A second rounding to fewer bits then gives what a single
/// one would have.
__device__ inline float round_to_odd(double value) {
  const float near = float(value);
  const unsigned toward_zero = __float_as_uint(near) - (fabs(double(near)) > fabs(value) ? 1 : 0);
  return near == value || value != value ? near : __uint_as_float(toward_zero | 1);
}
__device__ inline float round_to_odd(float value) { return value; }
template <class Whole>
__device__ float round_to_odd(Whole value) {
  return round_to_odd(double(value));
}

/// Converts to an array's element. For integers, `from` truncates and saturates, and takes a NaN to
/// 0.
template <class T>
struct Element {
  static constexpr bool is_signed = T(-1) < T(0);
  static constexpr int bits = 8 * sizeof(T) - is_signed;
  static constexpr T most = T(~0ULL >> (64 - bits)), least = is_signed ? T(-most - 1) : T(0);

  template <class Value>
  static __device__ T from(Value value) {
    if constexpr (sizeof(Value) == 16) {
      return value < least ? least : value > most ? most : T(value);
    } else if constexpr (Value(0.5) == 0) {
      return value < 0                          ? (value < (long long)least ? least : T(value))
             : (unsigned long long)value > most ? most
                                                : T(value);
    } else if constexpr (bits <= 16) {
      return T(
          int(!is_signed || value == value ? fmin(fmax(value, Value(least)), Value(most)) : 0));
    } else {
      return value != value                     ? T(0)
             : value <= Value(least)            ? least
             : value >= 2 * Value(most / 2 + 1) ? most
                                                : T(value);
    }
  }
};

template <class T>
struct PlainElement {
  template <class Value>
  static __device__ T from(Value value) {
    return T(value);
  }
};

template <class T>
struct ShortElement {
  template <class Value>
  static __device__ T from(Value value) {
    return T::nearest_to(round_to_odd(value));
  }
};

template <>
struct Element<bool> : PlainElement<bool> {};
template <>
struct Element<__int128> : PlainElement<__int128> {};
template <>
struct Element<float> : PlainElement<float> {};
template <>
struct Element<double> : PlainElement<double> {};
template <>
struct Element<Half> : ShortElement<Half> {};
template <>
struct Element<BFloat> : ShortElement<BFloat> {};

/// A scalar that comes as the address of a number, which `fetch` then puts in its place.
template <class T>
struct DeviceScalar {
  __device__ void fetch() {
    bits = __double_as_longlong(double(*reinterpret_cast<const T*>(bits)));
  }
  __device__ double value() const { return __longlong_as_double(bits); }

  long long bits;
};
