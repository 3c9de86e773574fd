#pragma once

#include <__kiln/cstddef>

#define CLOCKS_PER_SEC 1000000L

#if __KILN_HAS_OLD_LIBCUDACXX
typedef long long time_t;
#else
typedef long time_t;
#endif

namespace std {
// clang-format off
__KILN_GLOBAL(clock) __KILN_GLOBAL(clock_t) __KILN_GLOBAL(time_t)
// clang-format on
}  // namespace std
