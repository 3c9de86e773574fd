#pragma once

#include <__kiln/cstddef>

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 2147483647

namespace std {
// clang-format off
__KILN_GLOBAL(abs) __KILN_GLOBAL(labs) __KILN_GLOBAL(llabs) __KILN_GLOBAL(malloc)
__KILN_GLOBAL(free)
// clang-format on
}  // namespace std
