// Stands in front of <thrust/complex.h>, which has host-only members and stream operators.
#pragma once

#include <thrust/detail/config.h>

#include <__kiln/complex>
#include <__kiln/limits>

namespace std {
template <class, class>
class basic_istream;
template <class, class>
class basic_ostream;
}  // namespace std

#undef _CCCL_HOST
#define _CCCL_HOST __host__ __device__
#include <thrust/./complex.h>
#undef _CCCL_HOST
#define _CCCL_HOST __host__
