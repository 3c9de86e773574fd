#pragma once

#include <__kiln/base>

#ifndef offsetof
#define offsetof(type, member) __INTADDR__(&((type*)0)->member)
#endif

struct alignas(16) __max_align {
  long long __words[4];  // As in glibc, where a long double follows a long long.
};

namespace std {
// clang-format off
__KILN_GLOBAL(size_t) __KILN_GLOBAL(ptrdiff_t)
    // clang-format on
    typedef decltype(nullptr) nullptr_t;
typedef ::__max_align max_align_t;

#if __cplusplus >= 201703L
enum class byte : unsigned char {};

template <class _Integer>
__device__ constexpr _Integer to_integer(byte __b) noexcept {
  return _Integer(__b);
}
__device__ constexpr byte operator~(byte __b) noexcept { return byte(~unsigned(__b) & 0xff); }

#define __KILN_BYTE_OPERATOR(op, Right)                                         \
  __device__ constexpr byte operator op(byte __a, Right __b) noexcept {         \
    return byte((unsigned(__a) op unsigned(__b)) & 0xff);                       \
  }                                                                             \
  __device__ constexpr byte& operator op## = (byte & __a, Right __b) noexcept { \
    return __a = __a op __b;                                                    \
  }
// clang-format off
__KILN_BYTE_OPERATOR(|, byte) __KILN_BYTE_OPERATOR(&, byte) __KILN_BYTE_OPERATOR(^, byte)
__KILN_BYTE_OPERATOR(<<, int) __KILN_BYTE_OPERATOR(>>, int)
// clang-format on
#endif
}  // namespace std
