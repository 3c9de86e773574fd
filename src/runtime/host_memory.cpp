// Pinned memory, uploads, and tests of whether a device can access host memory.

#include <bit>
#include <cstring>

#include "kiln/copy.hpp"
#include "kiln/detail/interrupt.hpp"
#include "runtime/capture.hpp"
#include "runtime/idle_releases.hpp"
#include "runtime/overlap.hpp"

namespace kiln::detail {
namespace {

/// Allocates pinned memory. Returns null if there is not enough.
void* try_to_pin(const Context& context, std::size_t bytes) {
  const ContextScope scope{context.handle};
  const RelaxedCaptureScope relaxed;
  void* address = nullptr;
  const CUresult result = driver().cuMemHostAlloc(&address, bytes, CU_MEMHOSTALLOC_PORTABLE);
  check(result == CUDA_ERROR_OUT_OF_MEMORY ? CUDA_SUCCESS : result, "allocate pinned memory");
  return result == CUDA_SUCCESS ? address : nullptr;
}

bool is_known_to_driver(const void* address) {
  unsigned type = 0;
  return driver().cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                        std::bit_cast<CUdeviceptr>(address)) == CUDA_SUCCESS;
}

/// Whether kernels can use this host address. Some systems give registered memory another address
/// on the device.
bool is_mapped(const void* address) {
  if (!is_known_to_driver(address)) {
    return false;
  }
  const ContextScope scope{current_context()};
  CUdeviceptr mapped = 0;
  return driver().cuPointerGetAttribute(&mapped, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                        std::bit_cast<CUdeviceptr>(address)) == CUDA_SUCCESS &&
         mapped == std::bit_cast<CUdeviceptr>(address);
}

}  // namespace

std::shared_ptr<void> allocate_pinned(Device device, std::size_t bytes) {
  if (bytes == 0) {
    return nullptr;
  }
  const Context* const context = &primary_context(device.id());
  void* address = try_to_pin(*context, bytes);
  if (address == nullptr) {
    flush_idle_releases(device.id());
    address = try_to_pin(*context, bytes);
  }
  if (address == nullptr) {
    fail_in_driver(CUDA_ERROR_OUT_OF_MEMORY,
                   fmt::format("allocate {} bytes of pinned memory", bytes));
  }
  const auto release = [=](void* dropped) {
    forget_range(dropped);
    release_when_idle(device.id(), bytes, [=] {
      release_in(*context, "free pinned memory",
                 [&](const Driver& api) { return api.cuMemFreeHost(dropped); });
    });
  };
  std::shared_ptr<void> memory{address, release};
  register_range(address, bytes, memory);
  return memory;
}

bool is_in_reach_of_kernels(const AnyArrayView& array) {
  const auto element_at = [&](std::int64_t index) {
    return static_cast<const char*>(array.address()) +
           (index * static_cast<std::int64_t>(array.element().size));
  };
  const Span span = array.empty() ? Span{} : span_of(array);
  return Device::count() > 0 && is_mapped(element_at(span.first)) &&
         is_mapped(element_at(span.last));
}

// The driver stages what the device cannot reach before it returns, but reads the rest later.
bool is_copied_later(Device device, const void* address) {
  return device.attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) != 0 ||
         is_known_to_driver(address);
}

void upload(StreamRef stream, const void* from, void* to, std::size_t bytes) {
  if (bytes == 0) {
    return;
  }
  if (stream.is_capturing()) {  // Each replay reads it again, from a copy that the graph keeps.
    const auto staged = allocate_pinned(stream.device(), bytes);
    std::memcpy(staged.get(), from, bytes);
    copy(stream, staged.get(), bytes, to, bytes, 1);
    return;
  }
  copy(stream, from, bytes, to, bytes, 1);
  if (is_copied_later(stream.device(), from)) {
    const InterruptScope never{[] {}};  // The caller is about to free `from`.
    stream.synchronize();
  }
}

}  // namespace kiln::detail
