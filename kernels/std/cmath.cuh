// NVRTC has these functions built in, for float and double. libcu++'s <cmath> takes twenty times as
// long to compile as this.
#pragma once

#include <__kiln/base>
#include <__kiln/math_macros>

namespace __kiln {

// clang-format off
template <class _Type, bool = __is_class(_Type) || __is_union(_Type)> struct __is_real { enum { __value = 0 }; };
template <class _Type> struct __is_real<_Type, false> { enum { __value = 1 }; };
template <class _Type> struct __is_real<_Type*, false> { enum { __value = 0 }; };
template <class... _Types> struct __are_real { enum { __value = 1 }; };
template <class _First, class... _Rest> struct __are_real<_First, _Rest...> {
  enum { __value = __is_real<_First>::__value && __are_real<_Rest...>::__value };
};
template <bool, class _Type> struct __if {};
template <class _Type> struct __if<true, _Type> { typedef _Type __type; };
template <class _Result, class... _Types>
using __if_real = typename __if<__are_real<_Types...>::__value != 0, _Result>::__type;
// clang-format on

}  // namespace __kiln

// Integer and mixed arguments are taken as double. These are variadic so that any other template of
// the same name, libcu++'s or the program's, is the better match.
#define __KILN_MATH(name)                                              \
  template <class... _Types>                                           \
  __device__ auto name(_Types... __x)                                  \
      -> decltype(::name(__kiln::__if_real<double, _Types>(__x)...)) { \
    return ::name(static_cast<double>(__x)...);                        \
  }                                                                    \
  __KILN_EXACT_MATH(name)
#define __KILN_EXACT_MATH(name) \
  namespace std {               \
  using ::name;                 \
  using ::name##f;              \
  }
// The builtins give int.
#define __KILN_MATH_TEST(name)                                      \
  namespace std {                                                   \
  template <class... _Type>                                         \
  __device__ __kiln::__if_real<bool, _Type...> name(_Type... __x) { \
    return ::name((__x + 0.0F)...) != 0;                            \
  }                                                                 \
  }

// clang-format off
__KILN_MATH(acos) __KILN_MATH(acosh) __KILN_MATH(asin) __KILN_MATH(asinh) __KILN_MATH(atan)
__KILN_MATH(atan2) __KILN_MATH(atanh) __KILN_MATH(cbrt) __KILN_MATH(ceil) __KILN_MATH(copysign)
__KILN_MATH(cos) __KILN_MATH(cosh) __KILN_MATH(erf) __KILN_MATH(erfc) __KILN_MATH(exp)
__KILN_MATH(exp2) __KILN_MATH(expm1) __KILN_MATH(fabs) __KILN_MATH(fdim) __KILN_MATH(floor)
__KILN_MATH(fma) __KILN_MATH(fmax) __KILN_MATH(fmin) __KILN_MATH(fmod) __KILN_MATH(hypot)
__KILN_MATH(ilogb) __KILN_MATH(lgamma) __KILN_MATH(llrint) __KILN_MATH(llround) __KILN_MATH(log)
__KILN_MATH(log10) __KILN_MATH(log1p) __KILN_MATH(log2) __KILN_MATH(logb) __KILN_MATH(lrint)
__KILN_MATH(lround) __KILN_MATH(nearbyint) __KILN_MATH(nextafter) __KILN_MATH(pow)
__KILN_MATH(remainder) __KILN_MATH(rint) __KILN_MATH(round) __KILN_MATH(sin) __KILN_MATH(sinh)
__KILN_MATH(sqrt) __KILN_MATH(tan) __KILN_MATH(tanh) __KILN_MATH(tgamma) __KILN_MATH(trunc)
__KILN_EXACT_MATH(frexp) __KILN_EXACT_MATH(ldexp) __KILN_EXACT_MATH(modf) __KILN_EXACT_MATH(nan)
__KILN_EXACT_MATH(remquo) __KILN_EXACT_MATH(scalbln) __KILN_EXACT_MATH(scalbn)
__KILN_MATH_TEST(isfinite) __KILN_MATH_TEST(isinf) __KILN_MATH_TEST(isnan) __KILN_MATH_TEST(signbit)
    // clang-format on

    template <class... _Type>
    __device__ __kiln::__if_real<double, _Type...> ldexp(int __x, _Type... __exponent) {
  return ::ldexp(static_cast<double>(__x), static_cast<int>(__exponent)...);
}

namespace std {
// clang-format off
__KILN_GLOBAL(abs) __KILN_GLOBAL(ldexp)
    // clang-format on
    typedef float float_t;
typedef double double_t;
}  // namespace std
