#pragma once

#include <__kiln/libcudacxx>
#include <__kiln/utility>
#include <cuda/std/optional>

namespace std {
// clang-format off
#if __cplusplus >= 201703L
__KILN_USE(optional) __KILN_USE(nullopt) __KILN_USE(nullopt_t) __KILN_USE(make_optional)
#endif
// clang-format on
}  // namespace std
