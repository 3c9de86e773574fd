// The record, the look-up of functions, devices and contexts.

#include <algorithm>
#include <cstdio>
#include <deque>

#include "fake_driver/state.hpp"

namespace fake {
namespace {

struct State {
  std::recursive_mutex mutex;
  Record record;
  std::map<std::string, void*> functions;
  std::deque<CUctx_st> contexts{{0, 1}, {1, 2}};  // The primary ones come first.
  unsigned long long last_id = 2;
  int live = 0;
};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

// Plain arrays, which static objects can still use at exit.
thread_local std::array<CUcontext, 16> stack{};
thread_local std::size_t depth = 0;

int device_attribute(CUdevice_attribute attribute, int device) {
  if (device == 0 && record().attributes_of_device_0.contains(attribute)) {
    return record().attributes_of_device_0.at(attribute);
  }
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return device == 0 ? 9 : 8;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return 0x7fffffff;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return 65535;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2048;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 100;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: return 2'000'000;
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return 3'000'000;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return 6144;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return device == 0 ? 232448 : 166912;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      return device == 0 ? 233472 : 167936;
    default: return 0;
  }
}

CUresult unsupported() { return CUDA_ERROR_NOT_SUPPORTED; }

// Every launch asks, so it is not recorded.
CUresult get_context_id(CUcontext context, unsigned long long* id) {
  return context->id != 0 ? give(id, context->id) : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

}  // namespace

std::recursive_mutex& mutex() { return state().mutex; }
Record& record() { return state().record; }
int live_objects() {
  const std::scoped_lock lock{mutex()};
  return state().live;
}
void track(int change) { state().live += change; }
CUcontext current_context() { return stack.at(depth); }
CUcontext create_context(int device) {
  return &state().contexts.emplace_back(CUctx_st{device, ++state().last_id});
}

void reset_device(int device) {
  const std::scoped_lock lock{mutex()};
  state().contexts.at(static_cast<std::size_t>(device)).id = 0;
}

void clear_record() {
  const std::scoped_lock lock{mutex()};
  record() = {};
}

int Record::count(const std::string& name) const {
  const std::scoped_lock lock{mutex()};
  return static_cast<int>(std::ranges::count(calls, name, &Call::name));
}

CUresult enter(const char* name, bool needs_context) {
  record().calls.push_back({name, current_context()});
  if (const auto planned = record().failures.extract(name)) {
    return planned.mapped();
  }
  if (needs_context && current_context() == nullptr) {
    return CUDA_ERROR_INVALID_CONTEXT;
  }
  return needs_context && current_context()->id == 0 ? CUDA_ERROR_CONTEXT_IS_DESTROYED
                                                     : CUDA_SUCCESS;
}

bool add_function(const char* name, void* address) {
  return state().functions.emplace(name, address).second;
}

void* function(const std::string& name) {
  if (state().functions.empty()) {
    define_devices();
    define_streams();
    define_memory();
    define_kernels();
  }
  const auto found = state().functions.find(name);
  return found != state().functions.end() ? found->second : reinterpret_cast<void*>(&unsupported);
}

void define_devices() {
  anywhere("cuInit", [](unsigned) { return CUDA_SUCCESS; });
  anywhere("cuGetErrorName", [](CUresult result, const char** name) {
    return give(name, result == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "AN_ERROR");
  });
  anywhere("cuGetErrorString",
           [](CUresult, const char** text) { return give(text, "as planned"); });

  anywhere("cuDeviceGetCount", [](int* count) { return give(count, 2); });
  anywhere("cuDeviceGetName", [](char* name, int size, CUdevice device) {
    std::snprintf(name, static_cast<std::size_t>(size), "Fake GPU %d", device);
    return CUDA_SUCCESS;
  });
  anywhere("cuDeviceGetAttribute", [](int* value, CUdevice_attribute attribute, CUdevice device) {
    return give(value, device_attribute(attribute, device));
  });
  anywhere("cuDevicePrimaryCtxRetain", [](CUcontext* context, CUdevice device) {
    CUctx_st& primary = state().contexts.at(static_cast<std::size_t>(device));
    primary.id = primary.id != 0 ? primary.id : ++state().last_id;
    return give(context, &primary);
  });
  anywhere("cuDeviceTotalMem",
           [](std::size_t* bytes, CUdevice) { return give(bytes, std::size_t{16} << 30); });
  add_function("cuCtxGetId", reinterpret_cast<void*>(&get_context_id));

  anywhere("cuCtxGetCurrent", [](CUcontext* context) { return give(context, current_context()); });
  anywhere("cuCtxSetCurrent", [](CUcontext context) { return give(&stack.at(depth), context); });
  anywhere("cuCtxPushCurrent", [](CUcontext context) { return give(&stack.at(++depth), context); });
  in_context("cuCtxPopCurrent",
             [](CUcontext* context) { return give(context, stack.at(depth--)); });
  in_context("cuCtxGetDevice",
             [](CUdevice* device) { return give(device, current_context()->device); });
  in_context("cuCtxSynchronize", [] { return CUDA_SUCCESS; });
}

}  // namespace fake

// NVRTC and nvJitLink look it up by name, and must not go on to the rest.
CUresult cuInit(unsigned /*flags*/) {
  fake::record().calls.push_back({"cuInit", nullptr});
  return CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int* version) {
  const char* const asked = std::getenv("KILN_FAKE_DRIVER_VERSION");
  return fake::give(version, asked != nullptr ? std::stoi(asked) : 13000);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
CUresult cuGetProcAddress(const char* name, void** address, int /*version*/, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* /*status*/) {
  return fake::give(address, fake::function(name));
}
