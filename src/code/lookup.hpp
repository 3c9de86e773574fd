#pragma once

#include <span>
#include <string_view>

#include "code/code_data.hpp"

// Finds a kernel or variable by any name that a user may give: a symbol, a name expression or a
// demangled name.
namespace kiln::detail {

void sort_by_name(std::vector<KernelInfo>& kernels);

/// Null if none of `kernels` answers to `name`. Throws if several do.
const KernelInfo* find_kernel(const CodeData& code, std::span<const KernelInfo> kernels,
                              std::string_view name);

/// Throws an error that lists the kernels if none answers to `name`.
const KernelInfo& get_kernel(const CodeData& code, std::span<const KernelInfo> kernels,
                             std::string_view name);

/// The lowered name, or null.
const std::string* find_variable(const CodeData& code, std::string_view name);

/// As in "its variables are a, lib::b".
std::string list_variables(const CodeData& code);

}  // namespace kiln::detail
