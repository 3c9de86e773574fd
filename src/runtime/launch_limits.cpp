#include "runtime/launch_limits.hpp"

#include <array>
#include <limits>

#include "runtime/declared_shape.hpp"
#include "runtime/native_config.hpp"

namespace kiln::detail {
namespace {

constexpr std::string_view axes = "xyz";

std::array<std::uint32_t, 3> by_axis(Dim3 extents) { return {extents.x, extents.y, extents.z}; }

/// `first_limit` is the device's attribute for x; those for y and z follow it.
void check_extents(const Kernel& kernel, Device device, std::string_view what, Dim3 extents,
                   CUdevice_attribute first_limit) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::uint32_t extent = by_axis(extents)[axis];
    const int limit = device.attribute(static_cast<int>(first_limit) + static_cast<int>(axis));
    if (extent == 0) {
      fail("{}: {}.{} is 0, but must be at least 1", kernel.name(), what, axes[axis]);
    }
    if (extent > static_cast<std::uint32_t>(limit)) {
      fail("{}: {}.{} is {}, but the limit on {} is {}", kernel.name(), what, axes[axis], extent,
           device.name(), limit);
    }
  }
}

void check_cluster(const Kernel& kernel, Device device, const LaunchConfig& config) {
  const bool asked = config.cluster_blocks != Dim3{};
  if (device.compute_capability() < 90) {
    if (asked || config.dependent) {
      fail("{}: {} sm_90 or later, but {} is {}", kernel.name(),
           asked ? "clusters need" : "a dependent launch needs", device.name(), device.arch());
    }
    return;
  }
  if (asked) {
    check_whole_clusters(kernel.info(), config.grid, config.cluster_blocks);
  } else if (!declared_cluster(state_of(kernel)) &&
             kernel.attribute(device,
                              KernelAttribute{CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET}) != 0) {
    fail("{}: it declares that it runs in clusters, but not their size; give cluster_blocks",
         kernel.name());
  }
}

int max_cluster_size(const Kernel& kernel, Device device, LaunchConfig config) {
  config.cluster_blocks = {};
  const ContextScope scope{device.context()};
  int blocks = 0;
  check(driver().cuOccupancyMaxPotentialClusterSize(&blocks, state_of(kernel).function(device),
                                                    NativeConfig{config, nullptr}.get()),
        "get the largest cluster");
  return blocks;
}

}  // namespace

void fail_extent(char axis, const std::string& value) {
  fail("an extent along {} is {}, but must be from 0 to {}", axis, value,
       std::numeric_limits<std::uint32_t>::max());
}

void check_whole_clusters(const KernelInfo& kernel, Dim3 grid, Dim3 cluster) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::uint32_t blocks = by_axis(cluster)[axis];
    if (blocks == 0 || by_axis(grid)[axis] % blocks != 0) {
      fail(
          "{0}: grid.{1} is {2} blocks, which is no multiple of the {3} of cluster_blocks.{1}, be "
          "that given or declared",
          kernel.name, axes[axis], by_axis(grid)[axis], blocks);
    }
  }
}

void check_block(const Kernel& kernel, Device device, Dim3 block) {
  check_extents(kernel, device, "block", block, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X);
  const int limit = device.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  if (volume(block) > static_cast<std::uint64_t>(limit)) {
    fail("{}: a block of {} x {} x {} has {} threads, but the limit on {} is {}", kernel.name(),
         block.x, block.y, block.z, volume(block), device.name(), limit);
  }
}

void check_limits(const Kernel& kernel, Device device, const LaunchConfig& config) {
  check_extents(kernel, device, "grid", config.grid, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X);
  check_block(kernel, device, config.block);
  const int limit = kernel.attribute(device, KernelAttribute::max_threads_per_block);
  if (volume(config.block) > static_cast<std::uint64_t>(limit)) {
    fail(
        "{}: the block has {} threads, but this kernel's limit is {}, from its __launch_bounds__ "
        "or its {} registers a thread",
        kernel.name(), volume(config.block), limit,
        kernel.attribute(device, KernelAttribute::registers));
  }
  check_cluster(kernel, device, config);
}

void check_residency(const Kernel& kernel, Device device, const LaunchConfig& config) {
  if (config.cooperative) {
    const int limit = device.multiprocessor_count() *
                      kernel.max_active_blocks(device, config.block, config.shared_memory);
    if (volume(config.grid) > static_cast<std::uint64_t>(limit)) {
      fail("{}: the cooperative grid has {} blocks, but the limit is the {} that fit on {} at once",
           kernel.name(), volume(config.grid), limit, device.name());
    }
  }
  if (const int limit =
          config.cluster_blocks != Dim3{} ? max_cluster_size(kernel, device, config) : 1;
      volume(config.cluster_blocks) > static_cast<std::uint64_t>(limit)) {
    fail("{}: cluster_blocks makes {} blocks, but the limit on {} is {}", kernel.name(),
         volume(config.cluster_blocks), device.name(), limit);
  }
}

}  // namespace kiln::detail
