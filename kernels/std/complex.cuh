// std::complex has the host's layout, whereas libcu++ aligns its own to twice that. So this is a
// class of its own, which converts to and from libcu++'s and leaves the mathematics to it.
#pragma once

#include <__kiln/cmath>
#include <__kiln/libcudacxx>
#include <cuda/std/complex>

#if __cplusplus >= 201402L
#define __KILN_MUTATING __device__ constexpr
#else
#define __KILN_MUTATING __device__
#endif

#define __KILN_ASSIGNMENT(op)                                             \
  __KILN_MUTATING complex& operator op## = (const _Real& __x) {           \
    return *this = __aligned(*this) op __x;                               \
  }                                                                       \
  template <class _Other>                                                 \
  __KILN_MUTATING complex& operator op## = (const complex<_Other>& __z) { \
    return *this = __aligned(*this) op __aligned(__z.real(), __z.imag()); \
  }

namespace std {

template <class _Real>
class complex {
 public:
  using value_type = _Real;
  using __aligned = ::cuda::std::complex<_Real>;

  __device__ constexpr complex(const _Real& __re = _Real(), const _Real& __im = _Real())
      : __real_(__re), __imag_(__im) {}
  template <class _Other, typename __kiln::__if<sizeof(_Other) <= sizeof(_Real), int>::__type = 0>
  __device__ constexpr complex(const complex<_Other>& __z) : complex(__z.real(), __z.imag()) {}
  template <class _Other, typename __kiln::__if<(sizeof(_Other) > sizeof(_Real)), int>::__type = 0>
  __device__ constexpr explicit complex(const complex<_Other>& __z)
      : complex(_Real(__z.real()), _Real(__z.imag())) {}
  __device__ constexpr complex(const __aligned& __z) : complex(__z.real(), __z.imag()) {}
  __device__ constexpr operator __aligned() const { return __aligned(__real_, __imag_); }

  __device__ constexpr _Real real() const { return __real_; }
  __device__ constexpr _Real imag() const { return __imag_; }
  __KILN_MUTATING void real(_Real __x) { __real_ = __x; }
  __KILN_MUTATING void imag(_Real __x) { __imag_ = __x; }

  template <class _Other>
  __KILN_MUTATING complex& operator=(const complex<_Other>& __z) {
    return *this = complex(__z);
  }
  __KILN_ASSIGNMENT(+)
  __KILN_ASSIGNMENT(-)
  __KILN_ASSIGNMENT(*)
  __KILN_ASSIGNMENT(/)

 private:
  _Real __real_;
  _Real __imag_;
};

}  // namespace std

namespace __kiln {

// clang-format off
template <class... _Types> struct __has_complex { enum { __value = 0 }; };
template <class _First, class... _Rest> struct __has_complex<_First, _Rest...> : __has_complex<_Rest...> {};
template <class _Real, class... _Rest> struct __has_complex<::std::complex<_Real>, _Rest...> { enum { __value = 1 }; };
template <class _Real, class... _Rest> struct __has_complex<::cuda::std::complex<_Real>, _Rest...> { enum { __value = 1 }; };

// Each type as libcu++ has it, and as std has it.
template <class _Type> struct __theirs { using __type = _Type; };
template <class _Real> struct __theirs<::std::complex<_Real>> { using __type = ::cuda::std::complex<_Real>; };
template <class _Type> struct __ours { using __type = _Type; };
template <class _Real> struct __ours<::cuda::std::complex<_Real>> { using __type = ::std::complex<_Real>; };
template <class _Type> __device__ constexpr typename __theirs<_Type>::__type __to_theirs(const _Type& __x) { return __x; }
template <class... _Types> using __if_complex = typename __if<__has_complex<_Types...>::__value != 0, int>::__type;
// clang-format on

}  // namespace __kiln

#define __KILN_FORWARD(...) \
  ->typename __kiln::__ours<decltype(__VA_ARGS__)>::__type { return __VA_ARGS__; }
// For names that have real overloads in <cmath>.
#define __KILN_COMPLEX(name)                                      \
  template <class... _Types, __kiln::__if_complex<_Types...> = 0> \
  __device__ auto name(const _Types&... __z)                      \
      __KILN_FORWARD(::cuda::std::name(__kiln::__to_theirs(__z)...))
#define __KILN_ANY(name)                               \
  template <class... _Types>                           \
  __device__ constexpr auto name(const _Types&... __z) \
      __KILN_FORWARD(::cuda::std::name(__kiln::__to_theirs(__z)...))
#define __KILN_OPERATOR(op)                                                                       \
  template <class _Real>                                                                          \
  __device__ constexpr auto operator op(const complex<_Real>& __a, const complex<_Real>& __b)     \
      __KILN_FORWARD(__kiln::__to_theirs(__a) op __kiln::__to_theirs(__b)) template <class _Real> \
      __device__ constexpr auto operator op(const complex<_Real>& __a, const _Real& __b)          \
          __KILN_FORWARD(__kiln::__to_theirs(__a) op __b) template <class _Real>                  \
          __device__ constexpr auto operator op(const _Real& __a, const complex<_Real>& __b)      \
              __KILN_FORWARD(__a op __kiln::__to_theirs(__b))

// clang-format off
namespace std {
template <class _Real> __device__ constexpr complex<_Real> operator+(const complex<_Real>& __z) { return __z; }
template <class _Real> __device__ constexpr complex<_Real> operator-(const complex<_Real>& __z) { return {-__z.real(), -__z.imag()}; }
__KILN_OPERATOR(+) __KILN_OPERATOR(-) __KILN_OPERATOR(*) __KILN_OPERATOR(/) __KILN_OPERATOR(==)
__KILN_OPERATOR(!=)
__KILN_ANY(real) __KILN_ANY(imag) __KILN_ANY(arg) __KILN_ANY(norm) __KILN_ANY(conj) __KILN_ANY(proj)
__KILN_ANY(polar)
__KILN_COMPLEX(abs) __KILN_COMPLEX(exp) __KILN_COMPLEX(log) __KILN_COMPLEX(log10)
__KILN_COMPLEX(pow) __KILN_COMPLEX(sqrt) __KILN_COMPLEX(sin) __KILN_COMPLEX(cos) __KILN_COMPLEX(tan)
__KILN_COMPLEX(asin) __KILN_COMPLEX(acos) __KILN_COMPLEX(atan) __KILN_COMPLEX(sinh)
__KILN_COMPLEX(cosh) __KILN_COMPLEX(tanh) __KILN_COMPLEX(asinh) __KILN_COMPLEX(acosh)
__KILN_COMPLEX(atanh)
}  // namespace std
// clang-format on
