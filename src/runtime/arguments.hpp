#pragma once

#include <span>

#include "kiln/detail/argument.hpp"
#include "kiln/kernel_info.hpp"
#include "runtime/array_arguments.hpp"

namespace kiln::detail {

/// Checks `arguments` from `first` on, converts numbers in place, and points `addresses` at the
/// values for the driver. Throws `ArgumentError`. It allocates only for an error or a
/// `StridedView`.
void bind_arguments(const KernelInfo& kernel, std::span<Argument> arguments, std::size_t first,
                    void** addresses, PackedViews& views);

}  // namespace kiln::detail
