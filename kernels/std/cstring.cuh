#pragma once

#include <__kiln/cstddef>

namespace std {
// clang-format off
__KILN_GLOBAL(memcpy) __KILN_GLOBAL(memset)
// clang-format on
}  // namespace std
