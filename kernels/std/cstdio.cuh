#pragma once

#include <__kiln/cstddef>

#define EOF (-1)
#define BUFSIZ 8192

typedef struct _IO_FILE FILE;

namespace std {
// clang-format off
__KILN_GLOBAL(printf) __KILN_GLOBAL(FILE)
// clang-format on
}  // namespace std
