#pragma once

#include "compile/request.hpp"
#include "compile/task.hpp"

namespace kiln::detail {

/// A run of NVRTC, whose result serves for as long as its headers are unchanged.
std::unique_ptr<Task> make_cpp_task(CompileRequest request);

}  // namespace kiln::detail
