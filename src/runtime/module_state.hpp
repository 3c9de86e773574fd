#pragma once

#include <atomic>
#include <set>
#include <span>

#include "code/readers.hpp"
#include "kiln/device_span.hpp"
#include "kiln/stream_ref.hpp"
#include "runtime/kernel_state.hpp"
#include "support/fork.hpp"

namespace kiln::detail {

/// One loaded `CUlibrary`. For a fatbin, kernels and variables are read from the image that one
/// device would run.
class ModuleState {
 public:
  ModuleState(const ObjectCode& code, Device device);
  ModuleState(const ModuleState&) = delete;
  ModuleState& operator=(const ModuleState&) = delete;
  ~ModuleState();

  /// What was loaded, which is linked with the device runtime if it needs that.
  const ObjectCode& code() const { return code_; }
  CUlibrary handle() const { return handle_; }
  std::span<const KernelInfo> infos() const { return infos_; }
  /// The state of a kernel, made on first use. `info` must be an element of `infos()`.
  KernelState& kernel(const KernelInfo& info);
  /// A global variable's memory. `owner` points to this module, which a graph that uses the
  /// variable will keep.
  DeviceSpan<std::byte> variable(StreamRef stream, std::string_view name,
                                 const std::shared_ptr<void>& owner);

  /// Roughly the bytes that the loaded module takes.
  std::size_t size() const { return code_.bytes().size() + state_size_; }
  /// Whether a new load would be no different.
  bool is_as_loaded() const { return !is_changed_ && !has_state_; }
  void mark_changed() { is_changed_ = true; }
  /// Whether a device that had its variables has been reset.
  bool has_lost_variables() const;

  /// Whether `check_use` has anything to do.
  bool needs_checks() const { return has_state_ || has_other_images_; }
  /// Throws if `device` has lost the variables, or would run a kernel that differs from `kernel`.
  void check_use(const KernelState& kernel, Device device);

 private:
  struct JitLog;

  /// Throws with the JIT log unless `result` is a success. The driver loads lazily, so any call
  /// that needs the code may be the one that fails.
  void check_load(CUresult result) const;
  void describe();
  void list_by_driver();
  void check_variables(Device device);
  void check_image(const KernelState& kernel, Device device);

  ObjectCode code_;
  std::shared_ptr<JitLog> jit_log_;
  CUlibrary handle_ = nullptr;

  Device device_;  ///< The device whose image `infos_` describes.
  bool has_other_images_ = false;
  bool is_listed_by_driver_ = false;
  CodeData image_;  ///< A fatbin's image for `device_`, without its bytes.
  std::span<const KernelInfo> infos_;
  DeclaredShapes shapes_;

  std::size_t state_size_ = 0;
  std::atomic<bool> has_state_{false};  ///< Whether kernels or the host may write its variables.
  std::atomic<bool> is_changed_{false};
  std::vector<std::atomic<const Context*>> variables_in_;  ///< By device.

  LongMutex mutex_;
  std::vector<std::unique_ptr<KernelState>> kernels_;  ///< One for each info, made on first use.
  std::set<const void*> ranges_;
  std::set<std::pair<const KernelState*, int>> checked_images_;
};

}  // namespace kiln::detail
