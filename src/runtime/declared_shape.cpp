#include "runtime/declared_shape.hpp"

#include "runtime/launch_limits.hpp"

namespace kiln::detail {
namespace {

std::optional<Dim3> if_declared(const std::array<std::uint32_t, 3>& extents) {
  const auto [x, y, z] = extents;
  return x > 0 && y > 0 && z > 0 ? std::optional{Dim3{x, y, z}} : std::nullopt;
}

}  // namespace

std::optional<Dim3> declared_block(const KernelState& kernel) {
  return if_declared(kernel.shape.block);
}

std::optional<Dim3> declared_cluster(const KernelState& kernel) {
  return if_declared(kernel.shape.cluster);
}

Dim3 block_for(const KernelState& kernel, Dim3 block) {
  const Dim3 declared = declared_block(kernel).value_or(block);
  if (block != declared && block != Dim3{}) {
    fail(
        "{}: the block is {} x {} x {}, but must be left out or be the {} x {} x {} that the "
        "kernel declares",
        kernel.info.name, block.x, block.y, block.z, declared.x, declared.y, declared.z);
  }
  return declared;
}

LaunchConfig with_declared_shape(const KernelState& kernel, LaunchConfig config) {
  config.block = block_for(kernel, config.block);
  const std::optional<Dim3> cluster = declared_cluster(kernel);
  if (!cluster) {
    return config;
  }
  if (config.cluster_blocks != Dim3{} && config.cluster_blocks != *cluster) {
    fail("{}: cluster_blocks must be left out or be the {}, {}, {} that the kernel declares",
         kernel.info.name, cluster->x, cluster->y, cluster->z);
  }
  check_whole_clusters(kernel.info, config.grid, *cluster);
  if (kernel.shape.grid_counts_clusters) {
    config.grid = {config.grid.x / cluster->x, config.grid.y / cluster->y,
                   config.grid.z / cluster->z};
  }
  config.cluster_blocks = {};
  return config;
}

}  // namespace kiln::detail
