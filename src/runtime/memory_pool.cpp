#include "kiln/memory_pool.hpp"

#include <bit>
#include <optional>
#include <vector>

#include "cache/settings.hpp"
#include "kiln/stream.hpp"
#include "runtime/device_memory.hpp"
#include "runtime/idle_releases.hpp"
#include "runtime/stream_releases.hpp"
#include "support/immortal.hpp"

namespace kiln {

using namespace detail;

namespace {

/// A `CUmemoryPool`. Some virtual GPUs have no pools, and then this falls back on `cuMemAlloc`.
class DriverPool final : public Allocator {
 public:
  DriverPool(Device device, std::size_t max_size) : device_{device}, max_size_{max_size} {
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = device.id();
    const CUresult result = driver().cuMemPoolCreate(&handle_, &properties);
    if (result == CUDA_ERROR_NOT_SUPPORTED) {
      handle_ = nullptr;
    } else {
      check(result, "create a memory pool");
    }
  }

  void* allocate(StreamRef stream, std::size_t bytes) override {
    CUdeviceptr address = 0;
    const CUresult result = handle_ != nullptr ? driver().cuMemAllocFromPoolAsync(
                                                     &address, bytes, handle_, stream.handle())
                                               : driver().cuMemAlloc(&address, bytes);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
      return nullptr;
    }
    check(result, "allocate device memory");
    change([&] { used_ += bytes; });
    return std::bit_cast<void*>(address);
  }

  void deallocate(StreamRef stream, void* address, std::size_t bytes) noexcept override {
    const auto pointer = std::bit_cast<CUdeviceptr>(address);
    change([&] { used_ -= bytes; });
    if (handle_ != nullptr) {
      check_release(driver().cuMemFreeAsync(pointer, stream.handle()), "free device memory");
      return;
    }
    release_when_idle(device_.id(), bytes, [pointer, context = &context_] {
      release_in(*context, "free device memory",
                 [&](const Driver& api) { return api.cuMemFree(pointer); });
    });
  }

  void trim() override {
    if (handle_ != nullptr) {
      check(driver().cuMemPoolTrimTo(handle_, 0), "trim the memory pool");
    }
  }

  void set_max_size(std::size_t bytes) {
    change([&] { max_size_ = bytes; });
  }

  std::size_t used() {
    const std::scoped_lock lock{mutex_};
    return used_;
  }

  std::size_t reserved() {
    cuuint64_t bytes = used();
    if (handle_ != nullptr) {
      check(driver().cuMemPoolGetAttribute(handle_, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes),
            "ask the memory pool of its size");
    }
    return bytes;
  }

  CUmemoryPool handle() const { return handle_; }
  const Context& context() const { return context_; }

 private:
  /// Runs `apply` under the lock, and sets the release threshold again. The driver's threshold
  /// counts the memory in use too, so it must move with `used_`.
  void change(const auto& apply) {
    const std::scoped_lock lock{mutex_};
    apply();
    cuuint64_t threshold = used_ + std::min(max_size_, ~used_);  // A saturating sum.
    if (handle_ != nullptr) {
      check_release(
          driver().cuMemPoolSetAttribute(handle_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold),
          "limit the memory pool");
    }
  }

  Device device_;
  const Context& context_ = primary_context(device_.id());
  CUmemoryPool handle_ = nullptr;
  Mutex mutex_;
  std::size_t max_size_;
  std::size_t used_ = 0;
};

/// One device's pool, custom allocator and memory stream. Use it through `with_memory`, which locks
/// it.
struct DeviceMemory {
  std::size_t max_size(Device device) {
    if (!chosen_max_size) {
      std::size_t total = 0;
      check(driver().cuDeviceTotalMem(&total, device.id()), "get the device's memory");
      chosen_max_size = size_from_environment("KILN_POOL_MAX_SIZE", total / 16);
    }
    return *chosen_max_size;
  }

  /// Makes the pool and the stream at first, and again after a reset.
  DeviceMemory& ensure_started(Device device) {
    if (!pool || !pool->context().is_alive()) {
      const ContextScope scope{device.context()};
      const RelaxedCaptureScope relaxed;
      stream = std::make_unique<Stream>(device);
      pool = std::make_shared<DriverPool>(device, max_size(device));
    }
    return *this;
  }

  Mutex mutex;
  std::optional<std::size_t> chosen_max_size;
  std::shared_ptr<Allocator> custom;
  std::shared_ptr<DriverPool> pool;
  std::unique_ptr<Stream> stream;
};

struct AllDeviceMemory {
  std::vector<DeviceMemory> by_device{static_cast<std::size_t>(device_count())};
};

auto with_memory(Device device, const auto& work) {
  DeviceMemory& memory =
      immortal<AllDeviceMemory>().by_device[static_cast<std::size_t>(device.id())];
  const std::scoped_lock lock{memory.mutex};
  return work(memory);
}

std::shared_ptr<DriverPool> pool_of(Device device) {
  return with_memory(device,
                     [&](DeviceMemory& memory) { return memory.ensure_started(device).pool; });
}

}  // namespace

std::shared_ptr<Allocator> detail::allocator_of(Device device) {
  return with_memory(device, [&](DeviceMemory& memory) -> std::shared_ptr<Allocator> {
    return memory.custom ? memory.custom : memory.ensure_started(device).pool;
  });
}

StreamRef detail::memory_stream(Device device) {
  return with_memory(device, [&](DeviceMemory& memory) -> StreamRef {
    return *memory.ensure_started(device).stream;
  });
}

std::size_t MemoryPool::max_size() const {
  return with_memory(device_, [&](DeviceMemory& memory) { return memory.max_size(device_); });
}

void MemoryPool::set_max_size(std::size_t bytes) const {
  with_memory(device_, [&](DeviceMemory& memory) {
    memory.chosen_max_size = bytes;
    if (memory.pool && memory.pool->context().is_alive()) {
      memory.pool->set_max_size(bytes);
    }
  });
}

std::size_t MemoryPool::used() const { return pool_of(device_)->used(); }

std::size_t MemoryPool::reserved() const { return pool_of(device_)->reserved(); }

void MemoryPool::trim() const {
  const ContextScope scope{device_.context()};
  const RelaxedCaptureScope relaxed;
  // Each step may release what the next one frees.
  wait_for_context(primary_context(device_.id()));
  release_finished();
  flush_idle_releases(device_.id());
  memory_stream(device_).synchronize();
  flush_idle_releases(device_.id());
  pool_of(device_)->trim();
  allocator_of(device_)->trim();
}

void MemoryPool::set_allocator(std::shared_ptr<Allocator> allocator) const {
  with_memory(device_, [&](DeviceMemory& memory) { memory.custom.swap(allocator); });
}

CUmemoryPool MemoryPool::handle() const { return pool_of(device_)->handle(); }

}  // namespace kiln
