// The types are those of the host, where int64_t is long, so that symbols match nvcc's.
#pragma once

#include <__kiln/base>
#include <__kiln/stdint_macros>

// Up to CUDA 12.4, libcu++ declares them too, in a file that no stand-in can come before. So
// whichever of the two is first declares them for both.
#if __KILN_HAS_OLD_LIBCUDACXX && defined(_LIBCUDACXX___CUDA_CSTDINT_PRELUDE_H)
#define __KILN_TYPEDEFS(name, type)
#else
#define __KILN_TYPEDEFS(name, type) \
  typedef signed type name;         \
  typedef unsigned type u##name;
#if __KILN_HAS_OLD_LIBCUDACXX
#define _LIBCUDACXX___CUDA_CSTDINT_PRELUDE_H
#endif
#endif

#define __KILN_INTEGER(name, type) \
  __KILN_TYPEDEFS(name, type)      \
  namespace std {                  \
  using ::name;                    \
  using ::u##name;                 \
  }

__KILN_INTEGER(int8_t, char)
__KILN_INTEGER(int16_t, short)
__KILN_INTEGER(int32_t, int)
__KILN_INTEGER(int64_t, long)
__KILN_INTEGER(int_least8_t, char)
__KILN_INTEGER(int_least16_t, short)
__KILN_INTEGER(int_least32_t, int)
__KILN_INTEGER(int_least64_t, long)
__KILN_INTEGER(int_fast8_t, char)
__KILN_INTEGER(int_fast16_t, long)
__KILN_INTEGER(int_fast32_t, long)
__KILN_INTEGER(int_fast64_t, long)
__KILN_INTEGER(intptr_t, long)
__KILN_INTEGER(intmax_t, long)
