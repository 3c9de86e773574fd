#pragma once

#include "toolkit/driver.hpp"

namespace kiln::detail {

int device_count();

/// A context's handle and its unique ID. A reset of the device keeps the handle, but changes the
/// ID.
struct Context {
  static Context of(CUcontext handle);

  bool is_alive(const Driver& api = driver()) const noexcept {
    unsigned long long now = 0;
    const CUresult result = api.cuCtxGetId(handle, &now);
    // After a kernel's fault, the next call is to report that.
    return result == CUDA_SUCCESS
               ? now == id
               : result != CUDA_ERROR_CONTEXT_IS_DESTROYED && result != CUDA_ERROR_INVALID_CONTEXT;
  }
  /// Throws `DriverError` unless the context is alive. `object` is as in "buffer".
  void require_alive(std::string_view object) const;

  bool operator==(const Context&) const = default;

  CUcontext handle = nullptr;
  unsigned long long id = 0;
};

[[noreturn]] void fail_after_reset(std::string_view object);

/// A device's primary context, retained on first use and again after a reset. The reference stays
/// valid for the life of the process.
const Context& primary_context(int device);

/// The calling thread's context or, as in the CUDA runtime, device 0's if it has none.
CUcontext current_context();

/// The calling thread's context, or null. It does not start the driver.
CUcontext context_if_any() noexcept;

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

/// Allows calls that someone else's capture would forbid on this thread, such as an allocation.
class RelaxedCaptureScope {
 public:
  RelaxedCaptureScope() { api_.cuThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCaptureScope(const RelaxedCaptureScope&) = delete;
  RelaxedCaptureScope& operator=(const RelaxedCaptureScope&) = delete;
  ~RelaxedCaptureScope() { api_.cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  const Driver& api_ = driver();
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// For destructors: runs `call(driver)` in `context`, and treats a failure as `check_release` does.
/// It does nothing after a reset, when the handles may be someone else's.
template <class Call>
void release_in(const Context& context, std::string_view action, Call call) noexcept {
  try {
    if (context.is_alive()) {
      const ContextScope scope{context.handle};
      const RelaxedCaptureScope relaxed;
      check_release(call(driver()), action);
    }
  } catch (const DriverError& error) {
    check_release(static_cast<CUresult>(error.code()), action);
  } catch (...) {
    check_release(CUDA_ERROR_UNKNOWN, action);
  }
}

}  // namespace kiln::detail
