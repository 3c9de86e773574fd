#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "code/readers.hpp"
#include "kiln/kernel.hpp"
#include "runtime/usual_arguments.hpp"
#include "support/access.hpp"
#include "support/fork.hpp"
#include "toolkit/context.hpp"

namespace kiln::detail {

class ModuleState;

/// Part of its module's state, which a `Kernel` owns through an aliasing pointer.
struct alignas(64) KernelState {
  /// What has been learnt or set on one device.
  struct OnDevice {
    std::atomic<const Context*> context{nullptr};  ///< The primary one that has `function`.
    std::atomic<CUfunction> function{nullptr};
    std::atomic<std::size_t> allowed_shared_memory{0};
    std::atomic<bool> allows_large_clusters{false};
  };

  KernelState(const KernelInfo& kernel, CUkernel loaded, ModuleState& home,
              const DeclaredShape& declared);

  /// Raises the limits that CUDA keeps low unless asked, as far as `config` needs.
  void opt_in(Device device, const LaunchConfig& config);

  /// The kernel in `primary`, the context of `device`, which this loads it into at first.
  CUfunction function(int device, const Context& primary);
  CUfunction function(Device device) { return function(device.id(), primary_context(device.id())); }

  /// Whether `config` can certainly go to the driver as it is, with no `opt_in`.
  bool is_modest(const LaunchConfig& config) const {
    return config.shared_memory <= free_shared_memory.load(std::memory_order_relaxed) &&
           config.cluster_blocks == Dim3{} && !declares_shape;
  }

  // What each launch reads comes first.
  const Driver& api = driver();
  std::atomic<std::size_t> free_shared_memory;  ///< The dynamic bytes that need no opt-in.
  std::vector<OnDevice> devices;
  bool declares_shape;
  std::atomic<bool> needs_checks;  ///< Whether `ModuleState::check_use` has anything to do.
  CUkernel handle;
  UsualArguments usual;

  const KernelInfo& info;
  ModuleState& module;
  DeclaredShape shape;
  LongMutex mutex;
};

inline KernelState& state_of(const Kernel& kernel) { return *Access::state(kernel); }

}  // namespace kiln::detail
