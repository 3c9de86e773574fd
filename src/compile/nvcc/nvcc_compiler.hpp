#pragma once

#include "compile/compilation.hpp"
#include "compile/request.hpp"

namespace kiln::detail {

/// Compiles with nvcc, and learns every kernel's exact signature. `seed` names anonymous
/// namespaces. Throws `CompileError`, or `ToolkitError` if nvcc or its host compiler is missing.
Compilation compile_with_nvcc(const CompileRequest& request, const Roots& roots,
                              const Digest& seed);

/// What tells nvcc and that host compiler from any others, or says that one is missing.
Digest nvcc_identity(const std::string& host_compiler);

}  // namespace kiln::detail
