#pragma once

#include <memory>
#include <mutex>

#include "compile/lazy_handle.hpp"
#include "kiln/program.hpp"

namespace kiln::detail {

class ProgramKernels;

struct ProgramState {
  std::string source;
  SourceType type = SourceType::cpp;
  ProgramOptions options;
  LazyHandle handle;

  /// What `Program::kernel` has given, which is the runtime's business.
  std::shared_ptr<ProgramKernels> kernels;
  std::once_flag has_kernels;
};

}  // namespace kiln::detail
