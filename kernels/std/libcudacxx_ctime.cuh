// Stands in front of <cuda/std/ctime>, which makes time_t long long under NVRTC. That declaration
// is renamed out of the way.
#pragma once

#include <__kiln/ctime>
#include <cuda/std/version>

#if __KILN_HAS_OLD_LIBCUDACXX
#include <cuda/std/./ctime>
#else
#define time_t __cuda_time_t
#include <cuda/std/./ctime>
#undef time_t

#ifdef _CCCL_BEGIN_NAMESPACE_CUDA_STD
_CCCL_BEGIN_NAMESPACE_CUDA_STD
using ::time_t;
_CCCL_END_NAMESPACE_CUDA_STD
#else
_LIBCUDACXX_BEGIN_NAMESPACE_STD
using ::time_t;
_LIBCUDACXX_END_NAMESPACE_STD
#endif
#endif
