#pragma once

#include <__kiln/cstddef>

namespace std {
template <class _Type>
__device__ constexpr _Type* launder(_Type* __pointer) noexcept {
  return __pointer;
}
}  // namespace std
