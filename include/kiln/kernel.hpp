#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "kiln/detail/cuda_types.hpp"
#include "kiln/detail/export.hpp"
#include "kiln/detail/shared.hpp"
#include "kiln/device.hpp"
#include "kiln/kernel_info.hpp"
#include "kiln/launch_config.hpp"

namespace kiln {

class Module;

/// The values are those of `CUfunction_attribute`, any of which may be cast to this.
enum class KernelAttribute : std::uint8_t {
  max_threads_per_block = 0,
  shared_memory = 1,  ///< Static bytes for each block.
  constant_memory = 2,
  local_memory = 3,
  registers = 4,
  ptx_version = 5,
  binary_version = 6,
  max_dynamic_shared_memory = 8,  ///< Can be set; a launch raises it as needed.
  shared_memory_carveout = 9,     ///< Can be set: the preferred percentage, or -1.
  cluster_width = 11,
  cluster_height = 12,
  cluster_depth = 13,
  non_portable_cluster_size = 14,  ///< Can be set; a launch sets it as needed.
  cluster_scheduling_policy = 15,  ///< Can be set.
};

namespace detail {
struct KernelState;
}

/// A kernel in a `Module`, which it keeps loaded. Cheap to copy, and good for any device or thread.
class KILN_API Kernel {
 public:
  const KernelInfo& info() const noexcept;
  const std::string& name() const noexcept { return info().name; }
  const Signature& signature() const noexcept { return info().signature; }
  /// The `CUkernel`, which the CUDA runtime takes as a `cudaKernel_t`.
  CUkern_st* handle() const noexcept;
  /// For its variables.
  Module module() const;

  int attribute(Device device, KernelAttribute attribute) const;
  void set_attribute(Device device, KernelAttribute attribute, int value) const;

  /// How many such blocks fit on one multiprocessor at once.
  int max_active_blocks(Device device, Dim3 block, std::size_t shared_memory = 0) const;
  /// The share of a multiprocessor's warps that they fill, from 0 to 1.
  double occupancy(Device device, Dim3 block, std::size_t shared_memory = 0) const;
  /// How many of `config`'s clusters fit on the device at once.
  int max_active_clusters(Device device, const LaunchConfig& config) const;
  /// At least `count` threads along x, in blocks of the size that gives the highest occupancy.
  /// A block size or clusters that the kernel declares come first.
  LaunchConfig config_for(Device device, std::size_t count, std::size_t shared_memory = 0) const;

  bool operator==(const Kernel&) const = default;

 private:
  friend detail::Access;
  explicit Kernel(std::shared_ptr<detail::KernelState> state) : state_{std::move(state)} {}

  detail::Shared<detail::KernelState> state_;
};

}  // namespace kiln

#endif
