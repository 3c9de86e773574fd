#pragma once

#include "compile/compilation.hpp"
#include "compile/request.hpp"

namespace kiln::detail {

/// Compiles with nvcc, and learns every kernel's exact signature. `seed` names anonymous
/// namespaces. Throws `CompileError`, or `ToolkitError` if nvcc or its host compiler is missing.
Compilation compile_with_nvcc(const CompileRequest& request, const Roots& roots,
                              const Digest& seed);

/// A digest that identifies nvcc and `host_compiler`, or says that one of them is missing.
Digest nvcc_identity(const std::string& host_compiler);

}  // namespace kiln::detail
