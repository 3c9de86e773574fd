#pragma once

#include "cache/tiers.hpp"
#include "compile/request.hpp"

namespace kiln::detail {

/// The result of `request` from the cache, or else from NVRTC.
ObjectCode compile_cached(CompileRequest request, Tiers& cache);

}  // namespace kiln::detail
