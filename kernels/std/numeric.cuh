#pragma once

#include <__kiln/libcudacxx>
#include <cuda/std/numeric>

namespace std {
// clang-format off
__KILN_USE(accumulate) __KILN_USE(inner_product) __KILN_USE(iota) __KILN_USE(partial_sum)
__KILN_USE(adjacent_difference)
#if __cplusplus >= 201703L
__KILN_USE(reduce) __KILN_USE(transform_reduce) __KILN_USE(inclusive_scan)
__KILN_USE(exclusive_scan) __KILN_USE(gcd) __KILN_USE(lcm)
#endif
#if __cplusplus >= 202002L
__KILN_USE(midpoint)
#endif
// clang-format on
}  // namespace std
