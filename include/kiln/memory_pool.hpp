#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <cstddef>
#include <memory>

#include "kiln/detail/cuda_types.hpp"
#include "kiln/detail/export.hpp"
#include "kiln/device.hpp"
#include "kiln/stream_ref.hpp"

namespace kiln {

/// A source of device memory, such as a host's own pool. Any thread may call it. The stream's
/// context is current during a call, and the stream is never being captured.
class KILN_API Allocator {
 public:
  Allocator() = default;
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  virtual ~Allocator() = default;

  /// Memory aligned to 256 bytes, for work put on `stream` from now on. If it gives null or throws
  /// `std::bad_alloc`, Kiln trims and asks once more.
  virtual void* allocate(StreamRef stream, std::size_t bytes) = 0;
  /// Work that `stream`, which need not be that of `allocate`, has been given may still use it.
  virtual void deallocate(StreamRef stream, void* address, std::size_t bytes) noexcept = 0;
  /// Gives unused memory back to the driver. The device is idle.
  virtual void trim() {}
};

/// Where one device's `Buffer`s and stencils get their memory. It keeps what they release, for the
/// next allocation.
class KILN_API MemoryPool {
 public:
  explicit MemoryPool(Device device = Device::current()) : device_{device} {}

  /// The unused bytes that it keeps past a synchronisation. Until it is set, `KILN_POOL_MAX_SIZE`
  /// decides, and else it is a sixteenth of the device's memory.
  std::size_t max_size() const;
  void set_max_size(std::size_t bytes) const;

  /// The bytes that are in use or await their release.
  std::size_t used() const;
  /// The bytes that it has from the driver.
  std::size_t reserved() const;
  /// Waits for the device, and gives all unused memory back to the driver.
  void trim() const;

  /// Makes later allocations come from `allocator` instead, or from the pool again if that is null.
  /// Each allocation keeps its own allocator alive.
  void set_allocator(std::shared_ptr<Allocator> allocator) const;

  Device device() const noexcept { return device_; }
  /// The `cudaMemPool_t`, as for giving other devices access. Null if the device has no pools.
  CUmemPoolHandle_st* handle() const;

 private:
  Device device_;
};

}  // namespace kiln

#endif
