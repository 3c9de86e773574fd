#pragma once

#include <__kiln/libcudacxx>
#include <cuda/std/bitset>

namespace std {
// clang-format off
__KILN_USE(bitset)
// clang-format on
}  // namespace std
