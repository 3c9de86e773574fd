#pragma once

#include <__kiln/libcudacxx>
#include <__kiln/utility>
#include <cuda/std/tuple>

namespace std {
// clang-format off
__KILN_USE(tuple) __KILN_USE(make_tuple) __KILN_USE(tie) __KILN_USE(forward_as_tuple)
__KILN_USE(tuple_cat) __KILN_USE(ignore) __KILN_USE(get) __KILN_USE(swap)
#if __cplusplus >= 201703L
__KILN_USE(apply) __KILN_USE(make_from_tuple)
#endif
// clang-format on
}  // namespace std
