#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "kiln/kernel.hpp"
#include "runtime/capture.hpp"
#include "support/access.hpp"
#include "toolkit/context.hpp"

namespace kiln::detail {

/// Part of its module's state, which a `Kernel` owns through an aliasing pointer.
struct KernelState {
  /// What has been learnt or set on one device.
  struct OnDevice {
    std::atomic<std::size_t> allowed_shared_memory{0};
    std::atomic<bool> allows_large_clusters{false};
    std::atomic<CUfunction> function{nullptr};  ///< In the primary context.
  };

  KernelState(const KernelInfo& kernel, CUkernel loaded, Resource* home);

  /// Raises the limits that CUDA keeps low unless asked, as far as `config` needs.
  void opt_in(Device device, const LaunchConfig& config);

  /// The kernel in a device's primary context, which this loads it into at first.
  CUfunction function(int device) {
    CUfunction loaded =
        devices[static_cast<std::size_t>(device)].function.load(std::memory_order_acquire);
    return loaded != nullptr ? loaded : load_function(device);
  }
  CUfunction load_function(int device);

  /// Whether `opt_in` would certainly do nothing.
  bool is_modest(const LaunchConfig& config) const {
    return config.shared_memory <= free_shared_memory.load(std::memory_order_relaxed) &&
           config.cluster_blocks == Dim3{};
  }

  const Driver& api = driver();
  const KernelInfo& info;
  CUkernel handle;
  Resource* module;
  std::atomic<std::size_t> free_shared_memory;  ///< The dynamic bytes that need no opt-in.
  std::vector<OnDevice> devices;
  std::mutex mutex;
};

inline KernelState& state_of(const Kernel& kernel) { return *Access::state(kernel); }

}  // namespace kiln::detail
