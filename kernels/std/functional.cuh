#pragma once

#include <__kiln/libcudacxx>
#include <__kiln/utility>
#include <cuda/std/functional>

namespace std {
// clang-format off
__KILN_USE(plus) __KILN_USE(minus) __KILN_USE(multiplies) __KILN_USE(divides) __KILN_USE(modulus)
__KILN_USE(negate) __KILN_USE(equal_to) __KILN_USE(not_equal_to) __KILN_USE(greater)
__KILN_USE(less) __KILN_USE(greater_equal) __KILN_USE(less_equal) __KILN_USE(logical_and)
__KILN_USE(logical_or) __KILN_USE(logical_not) __KILN_USE(bit_and) __KILN_USE(bit_or)
__KILN_USE(bit_xor) __KILN_USE(bit_not) __KILN_USE(reference_wrapper) __KILN_USE(ref)
__KILN_USE(cref)
#if __cplusplus >= 201703L
__KILN_USE(invoke) __KILN_USE(not_fn)
#endif
#if __cplusplus >= 202002L
__KILN_USE(identity)
#endif
// clang-format on
}  // namespace std
