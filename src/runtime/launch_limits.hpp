#pragma once

#include <cstdint>

#include "kiln/kernel.hpp"

// The driver says only "invalid value". These find the limit, and run only once it has refused.
namespace kiln::detail {

inline std::uint64_t volume(Dim3 extents) {
  return std::uint64_t{extents.x} * extents.y * extents.z;
}

/// Throws `ArgumentError` unless `cluster` divides `grid`.
void check_whole_clusters(const KernelInfo& kernel, Dim3 grid, Dim3 cluster);
/// Throws `ArgumentError` unless the device can run such a block of some kernel.
void check_block(const Kernel& kernel, Device device, Dim3 block);
/// Throws `ArgumentError` if `config`, as the driver was given it, is beyond a limit of the device
/// or the kernel.
void check_limits(const Kernel& kernel, Device device, const LaunchConfig& config);
/// The same for the limits that depend on occupancy.
void check_residency(const Kernel& kernel, Device device, const LaunchConfig& config);

}  // namespace kiln::detail
