#pragma once

#include <__kiln/cstddef>

#define EOF (-1)

namespace std {
// clang-format off
__KILN_GLOBAL(printf)
// clang-format on
}  // namespace std
