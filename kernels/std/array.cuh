#pragma once

#include <__kiln/iterator>
#include <__kiln/libcudacxx>
#include <__kiln/utility>
#include <cuda/std/array>

namespace std {
// clang-format off
__KILN_USE(array) __KILN_USE(get) __KILN_USE(swap)
#if __cplusplus >= 202002L
__KILN_USE(to_array)
#endif
// clang-format on
}  // namespace std
