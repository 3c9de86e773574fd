#pragma once

#include <string>
#include <vector>

#include "code/code_data.hpp"
#include "compile/nvcc/nvcc_session.hpp"

namespace kiln::detail {

/// A program as the host's preprocessor left it.
struct Preprocessed {
  std::string text;
  std::string probe;  ///< kernels/probe.cuh.
  std::vector<std::string> name_expressions;

  /// Host code that instantiates what the name expressions name.
  std::string instances() const;
};

/// Gives `code` its exact signatures and lowered names.
///
/// nvcc cannot be asked for a lowered name, and which kernels host code instantiates is only known
/// afterwards. So where symbols do not tell all, its front end reads the program once more, with
/// each kernel's body replaced by calls whose symbols spell the kernel's parameters.
void probe_with_nvcc(const NvccSession& session, const CompileRequest& request, const Flags& flags,
                     const Preprocessed& program, CodeData& code);

}  // namespace kiln::detail
