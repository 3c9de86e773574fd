#pragma once

#include "compile/compilation.hpp"
#include "compile/request.hpp"

namespace kiln::detail {

/// Compiles with the back end that the request pins, or else with NVRTC and, where that cannot read
/// the program as nvcc would, with nvcc. `seed` names anonymous namespaces. Throws `CompileError`.
Compilation compile_cpp(const CompileRequest& request, const Roots& roots, const Digest& seed);

}  // namespace kiln::detail
