#pragma once

#include <string_view>
#include <vector>

#include "compile/signatures/declaration.hpp"
#include "compile/source/source_tree.hpp"

namespace kiln::detail {

/// The kernels that a program's source and own headers define, without expanding any macro.
std::vector<KernelDeclaration> scan_program(const SourceTree& tree);

/// The kernels in text that has been preprocessed.
std::vector<KernelDeclaration> scan_preprocessed(std::string_view text);

}  // namespace kiln::detail
