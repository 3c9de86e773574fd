#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "code/readers.hpp"
#include "kiln/kernel.hpp"
#include "runtime/compact_signature.hpp"
#include "support/access.hpp"
#include "support/fork.hpp"
#include "toolkit/context.hpp"

namespace kiln::detail {

class ModuleState;

/// A loaded kernel. It belongs to a `ModuleState`, which a `Kernel` owns through an aliasing
/// pointer.
struct alignas(64) KernelState {
  /// The function handle and the opt-ins so far, on one device.
  struct OnDevice {
    std::atomic<const Context*> context{nullptr};  ///< The primary context of `function`.
    std::atomic<CUfunction> function{nullptr};
    std::atomic<std::size_t> allowed_shared_memory{0};
    std::atomic<bool> allows_large_clusters{false};
  };

  KernelState(const KernelInfo& kernel, CUkernel loaded, ModuleState& home,
              const DeclaredShape& declared);

  /// Raises the limits that CUDA keeps low unless asked, as far as `config` needs.
  void opt_in(Device device, const LaunchConfig& config);

  /// The kernel's function in `primary`, the context of `device`. The first call loads it there.
  CUfunction function(int device, const Context& primary);
  CUfunction function(Device device) { return function(device.id(), primary_context(device.id())); }

  /// Whether `config` can certainly go to the driver as it is, with no `opt_in`.
  bool needs_no_opt_in(const LaunchConfig& config) const {
    return config.shared_memory <= shared_memory_without_opt_in.load(std::memory_order_relaxed) &&
           config.cluster_blocks == Dim3{} && !declares_shape;
  }

  // The members that each launch reads come first, to touch few cache lines.
  const Driver& api = driver();
  std::atomic<std::size_t> shared_memory_without_opt_in;  ///< In dynamic bytes.
  std::vector<OnDevice> devices;
  bool declares_shape;
  std::atomic<bool> needs_checks;  ///< Whether `ModuleState::check_use` has anything to do.
  CUkernel handle;
  CompactSignature compact_signature;

  const KernelInfo& info;
  ModuleState& module;
  DeclaredShape shape;
  LongMutex mutex;
};

inline KernelState& state_of(const Kernel& kernel) { return *Access::state(kernel); }

}  // namespace kiln::detail
