#include "toolkit/context.hpp"

#include <atomic>
#include <vector>

#include "support/immortal.hpp"

namespace kiln::detail {
namespace {

struct PrimaryContexts {
  std::vector<std::atomic<CUcontext>> by_device{static_cast<std::size_t>(device_count())};
};

CUcontext thread_context() {
  CUcontext context = nullptr;
  check(driver().cuCtxGetCurrent(&context), "get the current context");
  return context;
}

}  // namespace

int device_count() {
  static const int devices = [] {
    int count = 0;
    check(driver().cuDeviceGetCount(&count), "count the GPUs");
    return count;
  }();
  return devices;
}

CUcontext primary_context(int device) {
  auto& slot = immortal<PrimaryContexts>().by_device.at(static_cast<std::size_t>(device));
  CUcontext context = slot.load(std::memory_order_acquire);
  if (context == nullptr) {
    // Threads that race here get the same context, and a second retain is harmless.
    check(driver().cuDevicePrimaryCtxRetain(&context, device), "start the device's context");
    slot.store(context, std::memory_order_release);
  }
  return context;
}

CUcontext current_context() {
  CUcontext context = thread_context();
  return context != nullptr ? context : primary_context(0);
}

int current_device() {
  CUdevice device = 0;
  if (thread_context() != nullptr) {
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
