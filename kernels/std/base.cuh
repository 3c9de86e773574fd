// The stand-ins for the standard headers, of which NVRTC has none. Each serves both spellings, as
// <cmath> and <math.h>, and is known to the others as <__kiln/cmath>. They are C++11.
#pragma once

#define __KILN_GLOBAL(name) using ::name;

#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1206
#define __KILN_HAS_OLD_LIBCUDACXX 0
#elif __has_include(<cuda/std/detail/libcxx/include/__cuda/cstdint_prelude.h>)
#define __KILN_HAS_OLD_LIBCUDACXX 1
#else
#define __KILN_HAS_OLD_LIBCUDACXX 0
#endif
