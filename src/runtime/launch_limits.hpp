#pragma once

#include <cstdint>

#include "kiln/kernel.hpp"

// Explains a refused launch. The driver says only "invalid value", so these checks find the limit
// that was exceeded. A launch runs most of them only after the driver has refused it.
namespace kiln::detail {

inline std::uint64_t volume(Dim3 extents) {
  return std::uint64_t{extents.x} * extents.y * extents.z;
}

/// Throws `ArgumentError` unless `cluster` divides `grid`.
void check_whole_clusters(const KernelInfo& kernel, Dim3 grid, Dim3 cluster);
/// Throws `ArgumentError` if `block` is beyond the device's limits, which hold for any kernel.
void check_block(const Kernel& kernel, Device device, Dim3 block);
/// Throws `ArgumentError` if `config`, as the driver was given it, is beyond a limit of the device
/// or the kernel.
void check_limits(const Kernel& kernel, Device device, const LaunchConfig& config);
/// Throws `ArgumentError` if a cooperative grid or a cluster cannot be resident all at once.
void check_residency(const Kernel& kernel, Device device, const LaunchConfig& config);

}  // namespace kiln::detail
