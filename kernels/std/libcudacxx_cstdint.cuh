// Stands in front of <cuda/std/cstdint>, which makes int64_t long long under NVRTC. Its own
// declarations of the types that differ from the host's are renamed out of the way.
#pragma once

#include <__kiln/cstdint>
#include <cuda/std/climits>
#include <cuda/std/version>

#if __KILN_HAS_OLD_LIBCUDACXX
#include <cuda/std/./cstdint>
#else
#define int64_t __cuda_int64_t
#define uint64_t __cuda_uint64_t
#define int_least64_t __cuda_int_least64_t
#define uint_least64_t __cuda_uint_least64_t
#define int_fast16_t __cuda_int_fast16_t
#define uint_fast16_t __cuda_uint_fast16_t
#define int_fast32_t __cuda_int_fast32_t
#define uint_fast32_t __cuda_uint_fast32_t
#define int_fast64_t __cuda_int_fast64_t
#define uint_fast64_t __cuda_uint_fast64_t
#define intptr_t __cuda_intptr_t
#define uintptr_t __cuda_uintptr_t
#define intmax_t __cuda_intmax_t
#define uintmax_t __cuda_uintmax_t
#include <cuda/std/./cstdint>
#undef int64_t
#undef uint64_t
#undef int_least64_t
#undef uint_least64_t
#undef int_fast16_t
#undef uint_fast16_t
#undef int_fast32_t
#undef uint_fast32_t
#undef int_fast64_t
#undef uint_fast64_t
#undef intptr_t
#undef uintptr_t
#undef intmax_t
#undef uintmax_t

#include <__kiln/stdint_macros>

#ifdef _CCCL_BEGIN_NAMESPACE_CUDA_STD
_CCCL_BEGIN_NAMESPACE_CUDA_STD
#else
_LIBCUDACXX_BEGIN_NAMESPACE_STD
#endif
// clang-format off
__KILN_GLOBAL(int64_t) __KILN_GLOBAL(uint64_t) __KILN_GLOBAL(int_least64_t)
__KILN_GLOBAL(uint_least64_t) __KILN_GLOBAL(int_fast16_t) __KILN_GLOBAL(uint_fast16_t)
__KILN_GLOBAL(int_fast32_t) __KILN_GLOBAL(uint_fast32_t) __KILN_GLOBAL(int_fast64_t)
__KILN_GLOBAL(uint_fast64_t) __KILN_GLOBAL(intptr_t) __KILN_GLOBAL(uintptr_t)
__KILN_GLOBAL(intmax_t) __KILN_GLOBAL(uintmax_t)
// clang-format on
#ifdef _CCCL_BEGIN_NAMESPACE_CUDA_STD
                    _CCCL_END_NAMESPACE_CUDA_STD
#else
                    _LIBCUDACXX_END_NAMESPACE_STD
#endif
#endif
