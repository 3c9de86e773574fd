#pragma once

#include <__kiln/array>
#include <__kiln/libcudacxx>
#include <cuda/std/span>

namespace std {
// clang-format off
#if __cplusplus >= 202002L
__KILN_USE(span) __KILN_USE(dynamic_extent) __KILN_USE(as_bytes) __KILN_USE(as_writable_bytes)
#endif
// clang-format on
}  // namespace std
