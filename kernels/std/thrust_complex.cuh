// Stands in front of <thrust/complex.h>, which has host-only members and stream operators.
#pragma once

#include <thrust/detail/config.h>

#include <__kiln/complex>
#include <__kiln/host_classes>
#include <__kiln/limits>

#undef _CCCL_HOST
#define _CCCL_HOST __host__ __device__
#include <thrust/./complex.h>
#undef _CCCL_HOST
#define _CCCL_HOST __host__
