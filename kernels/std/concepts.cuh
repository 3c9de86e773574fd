#pragma once

#include <__kiln/libcudacxx>
#include <__kiln/type_traits>
#include <cuda/std/concepts>

namespace std {
// clang-format off
#if __cplusplus >= 202002L
__KILN_USE(same_as) __KILN_USE(derived_from) __KILN_USE(convertible_to) __KILN_USE(common_with)
__KILN_USE(integral) __KILN_USE(signed_integral) __KILN_USE(unsigned_integral)
__KILN_USE(floating_point) __KILN_USE(assignable_from) __KILN_USE(destructible)
__KILN_USE(constructible_from) __KILN_USE(default_initializable) __KILN_USE(move_constructible)
__KILN_USE(copy_constructible) __KILN_USE(equality_comparable) __KILN_USE(totally_ordered)
__KILN_USE(movable) __KILN_USE(copyable) __KILN_USE(semiregular) __KILN_USE(regular)
__KILN_USE(invocable) __KILN_USE(predicate)
#endif
// clang-format on
}  // namespace std
