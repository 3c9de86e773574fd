#pragma once

#include <__kiln/libcudacxx>
#include <cuda/std/bit>

namespace std {
// clang-format off
#if __cplusplus >= 202002L
__KILN_USE(bit_cast) __KILN_USE(has_single_bit) __KILN_USE(bit_ceil) __KILN_USE(bit_floor)
__KILN_USE(bit_width) __KILN_USE(rotl) __KILN_USE(rotr) __KILN_USE(countl_zero)
__KILN_USE(countl_one) __KILN_USE(countr_zero) __KILN_USE(countr_one) __KILN_USE(popcount)
__KILN_USE(endian)
#endif
// clang-format on
}  // namespace std
