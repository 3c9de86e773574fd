#pragma once

#include <__kiln/libcudacxx>
#include <__kiln/utility>
#include <cuda/std/variant>

namespace std {
// clang-format off
#if __cplusplus >= 201703L
__KILN_USE(variant) __KILN_USE(monostate) __KILN_USE(visit) __KILN_USE(holds_alternative)
__KILN_USE(get) __KILN_USE(get_if) __KILN_USE(variant_size) __KILN_USE(variant_size_v)
__KILN_USE(variant_alternative) __KILN_USE(variant_alternative_t)
#endif
// clang-format on
}  // namespace std
