#pragma once

#include "kiln/detail/argument.hpp"
#include "kiln/kernel_info.hpp"

// The words for arguments that do not fit.
namespace kiln::detail {

[[noreturn]] void fail_argument(const KernelInfo& kernel, std::size_t index,
                                const Argument& argument);
[[noreturn]] void fail_count(const KernelInfo& kernel, std::size_t given);
/// For a value that is to be stored as `type`.
[[noreturn]] void fail_conversion(const Argument& argument, const Type& type);

}  // namespace kiln::detail
