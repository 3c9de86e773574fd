#pragma once

// Under an older standard each public header is this file alone, which spares its user a flood of
// other errors.
#if !defined(__cplusplus) || __cplusplus < 202002L
#error "Kiln's C++ headers need C++20. For C and older C++, include <kiln/kiln.h>."
#endif
