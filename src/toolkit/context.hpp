#pragma once

#include "toolkit/driver.hpp"

namespace kiln::detail {

int device_count();

/// Retained on first use and kept until the process ends, as the CUDA runtime does.
CUcontext primary_context(int device);

/// The calling thread's context or, as in the CUDA runtime, device 0's if it has none.
CUcontext current_context();

/// The device of `current_context()`. It creates no context.
int current_device();

int device_of(CUcontext context);
int device_attribute(int device, CUdevice_attribute attribute);

/// As in "sm_90".
std::string device_arch(int device);

/// Makes a context current, and afterwards restores the caller's.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  const Driver* api_ = nullptr;  ///< Set if it has pushed the context.
};

/// For destructors: runs `call(driver)` in `context`, and treats a failure as `check_release` does.
template <class Call>
void release_in(CUcontext context, std::string_view action, Call call) noexcept {
  try {
    const ContextScope scope{context};
    check_release(call(driver()), action);
  } catch (const DriverError& error) {
    check_release(static_cast<CUresult>(error.code()), action);
  } catch (...) {
    check_release(CUDA_ERROR_UNKNOWN, action);
  }
}

}  // namespace kiln::detail
