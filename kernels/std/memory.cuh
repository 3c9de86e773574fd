#pragma once

#include <__kiln/libcudacxx>
#include <__kiln/new>
#include <cuda/std/type_traits>
#include <cuda/std/utility>

namespace std {
// clang-format off
__KILN_USE(addressof)
// clang-format on
}  // namespace std
