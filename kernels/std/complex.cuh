#pragma once

#include <__kiln/cmath>
#include <__kiln/libcudacxx>
#include <cuda/std/complex>

namespace __kiln {

// clang-format off
template <class... _Types> struct __has_complex { enum { __value = 0 }; };
template <class _First, class... _Rest> struct __has_complex<_First, _Rest...> : __has_complex<_Rest...> {};
template <class _Real, class... _Rest> struct __has_complex<::cuda::std::complex<_Real>, _Rest...> {
  enum { __value = 1 };
};
// clang-format on

}  // namespace __kiln

// These names have real overloads too, which a using-declaration would bring in a second time.
#define __KILN_COMPLEX(name)                                                                       \
  template <class... _Types, typename __kiln::__if<__kiln::__has_complex<_Types...>::__value != 0, \
                                                   int>::__type = 0>                               \
  __device__ auto name(const _Types&... __z) -> decltype(::cuda::std::name(__z...)) {              \
    return ::cuda::std::name(__z...);                                                              \
  }

namespace std {
// clang-format off
__KILN_USE(complex) __KILN_USE(real) __KILN_USE(imag) __KILN_USE(arg) __KILN_USE(norm)
__KILN_USE(conj) __KILN_USE(proj) __KILN_USE(polar)
__KILN_COMPLEX(abs) __KILN_COMPLEX(exp) __KILN_COMPLEX(log) __KILN_COMPLEX(log10)
__KILN_COMPLEX(pow) __KILN_COMPLEX(sqrt) __KILN_COMPLEX(sin) __KILN_COMPLEX(cos) __KILN_COMPLEX(tan)
__KILN_COMPLEX(asin) __KILN_COMPLEX(acos) __KILN_COMPLEX(atan) __KILN_COMPLEX(sinh)
__KILN_COMPLEX(cosh) __KILN_COMPLEX(tanh) __KILN_COMPLEX(asinh) __KILN_COMPLEX(acosh)
__KILN_COMPLEX(atanh)
// clang-format on
}  // namespace std
