#pragma once

#include <optional>

#include "runtime/kernel_state.hpp"

// Launch shapes that a kernel's source fixes, with `__cluster_dims__`, `__block_size__` or in PTX.
namespace kiln::detail {

std::optional<Dim3> declared_block(const KernelState& kernel);
std::optional<Dim3> declared_cluster(const KernelState& kernel);

/// The block to launch with. If the kernel declares one, `block` must equal it or be the default.
Dim3 block_for(const KernelState& kernel, Dim3 block);

/// `config` as the driver must be given it. Throws if it is at odds with what the kernel declares.
LaunchConfig with_declared_shape(const KernelState& kernel, LaunchConfig config);

}  // namespace kiln::detail
