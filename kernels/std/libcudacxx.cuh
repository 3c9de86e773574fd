// For the stand-ins that forward to libcu++. They name what they take, because a using-directive
// would make `using namespace std; sqrt(x)` ambiguous.
#pragma once

#include <__kiln/cstddef>
#include <cuda/std/version>

#if defined(CCCL_VERSION) && CCCL_VERSION >= 2008000
#define __KILN_USE(name) using ::cuda::std::name;
#else
// An older libcu++ lacks many of the names.
#define __KILN_USE(name)
namespace cuda {
namespace std {}
}  // namespace cuda
namespace std {
using namespace ::cuda::std;
}
#endif

#define __KILN_USE_T(name) __KILN_USE(name) __KILN_USE(name##_t)
#if __cplusplus >= 201402L
#define __KILN_USE_V(name) __KILN_USE(name) __KILN_USE(name##_v)
#else
#define __KILN_USE_V(name) __KILN_USE(name)
#endif
