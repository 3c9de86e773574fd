#pragma once

#include <span>

#include "kiln/detail/argument.hpp"
#include "kiln/kernel_info.hpp"

namespace kiln::detail {

/// Checks `arguments`, converts numbers in place, and points `addresses` at what the driver is to
/// read. Throws `ArgumentError`, and allocates nothing unless it does.
void bind_arguments(const KernelInfo& kernel, std::span<Argument> arguments, void** addresses);

}  // namespace kiln::detail
