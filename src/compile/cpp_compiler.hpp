#pragma once

#include <string>
#include <vector>

#include "code/code_data.hpp"
#include "kiln/program.hpp"

namespace kiln::detail {

/// All that decides what NVRTC makes, but for the files that it reads.
struct CompileRequest {
  std::string name;
  std::string source;
  Headers headers;
  std::vector<std::string> flags;
  std::vector<std::string> name_expressions;
  CodeType type;
};

/// Runs NVRTC, and learns every kernel's exact signature. Throws `CompileError`.
CodeData compile_cpp(const CompileRequest& request);

}  // namespace kiln::detail
