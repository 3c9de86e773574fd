#pragma once

#include "kiln/detail/argument.hpp"
#include "kiln/kernel_info.hpp"

// Error messages for arguments that do not fit a kernel's parameters.
namespace kiln::detail {

[[noreturn]] void fail_argument(const KernelInfo& kernel, std::size_t index,
                                const Argument& argument);
[[noreturn]] void fail_count(const KernelInfo& kernel, std::size_t given);
/// Reports that `argument` cannot be converted to `type`, outside a launch, as in a fill.
[[noreturn]] void fail_conversion(const Argument& argument, const Type& type);

}  // namespace kiln::detail
