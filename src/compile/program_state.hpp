#pragma once

#include <atomic>
#include <memory>

#include "compile/lazy_handle.hpp"
#include "kiln/program.hpp"

namespace kiln::detail {

class ProgramKernels;

struct ProgramState {
  std::string source;
  SourceType type = SourceType::cpp;
  ProgramOptions options;
  LazyHandle handle;

  /// The kernels that `Program::kernel` has loaded. Only runtime/ defines and fills this.
  std::atomic<ProgramKernels*> kernels{nullptr};
  std::shared_ptr<ProgramKernels> kernels_owner;  ///< Set by whoever sets `kernels`.
};

}  // namespace kiln::detail
