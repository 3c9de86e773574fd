// Stands in front of a header that declares a uint64_t of its own under NVRTC, and else includes
// ours.
#pragma once

#include <__kiln/cstdint>
#include <nv/target>

#undef __CUDACC_RTC__
#include <./cuda_pipeline_helpers.h>
#define __CUDACC_RTC__ 1
