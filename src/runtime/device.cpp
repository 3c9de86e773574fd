#include "kiln/device.hpp"

#include <array>

#include "runtime/idle_releases.hpp"
#include "runtime/stream_releases.hpp"
#include "toolkit/context.hpp"

namespace kiln {

using namespace detail;

Device::Device(int id) : id_{id} {
  if (const int devices = device_count(); id < 0 || id >= devices) {
    fail("there is no device {}: this process sees {}, numbered from 0", id, devices);
  }
}

int Device::count() {
  try {
    return device_count();
  } catch (const ToolkitError&) {
    return 0;
  }
}

Device Device::current() { return Device{current_device()}; }

std::string Device::name() const {
  std::array<char, 256> text{};
  check(driver().cuDeviceGetName(text.data(), text.size() - 1, id_), "get the device's name");
  return text.data();
}

std::string Device::arch() const { return device_arch(id_); }

int Device::compute_capability() const {
  return (10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)) +
         attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

int Device::multiprocessor_count() const {
  return attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
}

int Device::attribute(int attribute) const {
  return device_attribute(id_, static_cast<CUdevice_attribute>(attribute));
}

MemoryInfo Device::memory() const {
  const ContextScope scope{context()};
  MemoryInfo info;
  check(driver().cuMemGetInfo(&info.free, &info.total), "get the device's free memory");
  return info;
}

CUcontext Device::context() const { return primary_context(id_).handle; }

void Device::make_current() const {
  check(driver().cuCtxSetCurrent(context()), "make a device current");
}

void Device::synchronize() const {
  flush_idle_releases(id_, [&] {
    const ContextScope scope{context()};
    check(driver().cuCtxSynchronize(), "wait for the device");
  });
  release_finished();
}

}  // namespace kiln
