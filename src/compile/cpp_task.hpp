#pragma once

#include "compile/request.hpp"
#include "compile/task.hpp"

namespace kiln::detail {

/// A C++ compile, whose cached result is valid for as long as its headers are unchanged. `request`
/// refers to `program`'s texts.
std::shared_ptr<Task> make_cpp_task(const Program& program, CompileRequest request);

}  // namespace kiln::detail
