#pragma once

#include "compile/task.hpp"

namespace kiln::detail {

/// One image of a fatbin.
struct FatbinPart {
  Program program;  ///< For one target.
  CodeType type;
};

/// Throws `ArgumentError` for targets that make no fatbin.
std::vector<FatbinPart> fatbin_parts(const Program& program);

std::shared_ptr<Task> make_fatbin_task(const Program& program,
                                       const std::vector<std::string>& name_expressions,
                                       const DebugPaths& debug_paths);

}  // namespace kiln::detail
