#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "compile/declaration.hpp"
#include "kiln/program.hpp"

namespace kiln::detail {

/// The kernels that a program defines in plain sight, in its source and in its own headers.
std::vector<KernelDeclaration> scan_program(
    std::string_view source, const std::string& name, const Headers& headers,
    const std::vector<std::filesystem::path>& include_paths);

/// The kernels in text that has been preprocessed.
std::vector<KernelDeclaration> scan_preprocessed(std::string_view text);

}  // namespace kiln::detail
