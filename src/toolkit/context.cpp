#include "toolkit/context.hpp"

#include <atomic>
#include <forward_list>
#include <vector>

#include "support/immortal.hpp"

namespace kiln::detail {
namespace {

struct PrimaryContexts {
  std::vector<std::atomic<const Context*>> by_device{static_cast<std::size_t>(device_count())};
  LongMutex mutex;
  std::forward_list<Context> lives;
};

CUcontext thread_context() {
  CUcontext context = nullptr;
  check(driver().cuCtxGetCurrent(&context), "get the current context");
  return context;
}

/// The calling thread's context. A primary context that has been reset is retained anew.
CUcontext live_thread_context() {
  CUcontext context = thread_context();
  for (int device = 0; context != nullptr && device < device_count(); ++device) {
    const Context* const known =
        immortal<PrimaryContexts>().by_device[static_cast<std::size_t>(device)];
    if (known != nullptr && known->handle == context) {
      return primary_context(device).handle;
    }
  }
  return context;
}

[[gnu::noinline]] const Context& retain_primary(int device, std::atomic<const Context*>& slot) {
  auto& all = immortal<PrimaryContexts>();
  const std::scoped_lock lock{all.mutex};
  if (const Context* const known = slot; known == nullptr || !known->is_alive()) {
    CUcontext handle = nullptr;
    check(driver().cuDevicePrimaryCtxRetain(&handle, device), "start the device's context");
    slot = &all.lives.emplace_front(Context::of(handle));
  }
  return *slot;
}

}  // namespace

Context Context::of(CUcontext handle) {
  Context context{handle};
  check(driver().cuCtxGetId(handle, &context.id), "identify a context");
  return context;
}

void Context::require_alive(std::string_view object) const {
  if (!is_alive()) [[unlikely]] {
    fail_after_reset(object);
  }
}

void fail_after_reset(std::string_view object) {
  throw DriverError{
      fmt::format("this {} is of a context that has since been reset or destroyed; make a new one",
                  object),
      CUDA_ERROR_CONTEXT_IS_DESTROYED};
}

int device_count() {
  return once([&api = driver()] {
    int count = 0;
    check(api.cuDeviceGetCount(&count), "count the GPUs");
    return count;
  });
}

const Context& primary_context(int device) {
  auto& slot = immortal<PrimaryContexts>().by_device.at(static_cast<std::size_t>(device));
  const Context* const known = slot.load(std::memory_order_acquire);
  return known != nullptr && known->is_alive() ? *known : retain_primary(device, slot);
}

CUcontext current_context() {
  CUcontext context = live_thread_context();
  return context != nullptr ? context : primary_context(0).handle;
}

CUcontext context_if_any() noexcept {
  const Driver* const api = started_driver();
  CUcontext context = nullptr;
  unsigned long long id = 0;
  return api != nullptr && api->cuCtxGetCurrent(&context) == CUDA_SUCCESS && context != nullptr &&
                 api->cuCtxGetId(context, &id) == CUDA_SUCCESS
             ? context
             : nullptr;
}

int current_device() {
  CUdevice device = 0;
  if (live_thread_context() != nullptr) {
    check(driver().cuCtxGetDevice(&device), "get the current device");
  }
  return device;
}

int device_of(CUcontext context) {
  const ContextScope scope{context};
  return current_device();
}

int device_attribute(int device, CUdevice_attribute attribute) {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, attribute, device), "get a device attribute");
  return value;
}

std::string device_arch(int device) {
  return fmt::format("sm_{}{}",
                     device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                     device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
}

ContextScope::ContextScope(CUcontext context) {
  if (thread_context() != context) {
    check(driver().cuCtxPushCurrent(context), "make a context current");
    api_ = &driver();
  }
}

ContextScope::~ContextScope() {
  if (api_ != nullptr) {
    CUcontext popped = nullptr;
    check_release(api_->cuCtxPopCurrent(&popped), "restore the current context");
  }
}

}  // namespace kiln::detail
