#pragma once

#include <string>

#include "code/code_data.hpp"
#include "compile/request.hpp"
#include "compile/tracking/dependencies.hpp"

namespace kiln::detail {

struct Compilation {
  CodeData code;
  Dependencies dependencies;
  std::string doubt;     ///< Why `dependencies` may not be all. Empty if they are.
  bool names_its_files;  ///< Whether the code holds the path of a file of the program's.
};

/// Runs NVRTC, and learns every kernel's exact signature. `seed` names anonymous namespaces. Throws
/// `CompileError`.
Compilation compile_cpp(const CompileRequest& request, const Roots& roots, const Digest& seed);

}  // namespace kiln::detail
