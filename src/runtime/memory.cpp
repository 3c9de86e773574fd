#include "kiln/detail/memory.hpp"

#include <bit>
#include <cstring>
#include <mutex>
#include <vector>

#include "kiln/copy.hpp"
#include "kiln/stream.hpp"
#include "runtime/capture.hpp"
#include "runtime/streams.hpp"
#include "support/immortal.hpp"

namespace kiln::detail {
namespace {

void check_allocation(CUresult result, std::size_t bytes, std::string_view where) {
  if (result != CUDA_SUCCESS) {
    fail_in_driver(result, fmt::format("allocate {} bytes {}", bytes, where));
  }
}

/// Memory that was dropped while another library was capturing its stream, when a free is illegal.
class Leftovers {
 public:
  void add(CUcontext context, CUstream stream, CUdeviceptr address) {
    const std::scoped_lock lock{mutex_};
    entries_.push_back({context, stream, address});
  }

  /// `stream` must be past its capture, and `context` current.
  void free_on(CUcontext context, CUstream stream) {
    const std::scoped_lock lock{mutex_};
    std::erase_if(entries_, [&](const Entry& entry) {
      return entry.context == context && entry.stream == stream &&
             driver().cuMemFreeAsync(entry.address, stream) == CUDA_SUCCESS;
    });
  }

 private:
  struct Entry {
    CUcontext context;
    CUstream stream;
    CUdeviceptr address;
  };

  std::mutex mutex_;
  std::vector<Entry> entries_;
};

/// Whether `stream` is being captured, or is the legacy one while a blocking stream is.
bool is_held_by_capture(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return driver().cuStreamGetCaptureInfo(stream, &status, nullptr) ==
             CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

class PinnedMemory final : public Resource {
 public:
  PinnedMemory(Device device, std::size_t bytes) : context_{device.context()} {
    const ContextScope scope{context_};
    const RelaxedCaptureScope relaxed;
    check_allocation(driver().cuMemHostAlloc(&address_, bytes, CU_MEMHOSTALLOC_PORTABLE), bytes,
                     "of pinned memory");
  }

  PinnedMemory(const PinnedMemory&) = delete;
  PinnedMemory& operator=(const PinnedMemory&) = delete;

  ~PinnedMemory() override {
    release_in(context_, "free pinned memory", [&](const Driver& api) {
      const RelaxedCaptureScope relaxed;
      return api.cuMemFreeHost(address_);  // This waits for the device.
    });
  }

  void* address() const { return address_; }

 private:
  CUcontext context_;
  void* address_ = nullptr;
};

}  // namespace

class Allocation final : public Resource {
 public:
  Allocation(StreamRef stream, std::size_t bytes) : context_{stream.context()} {
    const ContextScope scope{context_};
    const RelaxedCaptureScope relaxed;
    set_stream(stream);
    // A graph that held the allocation as a node could not be replayed until that was freed.
    const bool for_graph = any_capture() && keep(stream, nullptr);
    CUresult result = CUDA_ERROR_NOT_SUPPORTED;
    if (!for_graph) {
      in_foreign_graph_ = stream.is_capturing();
      if (!in_foreign_graph_ && !is_held_by_capture(stream_)) {
        immortal<Leftovers>().free_on(context_, stream_);
      }
      result = driver().cuMemAllocAsync(&address_, bytes, stream.handle());
    }
    if (result == CUDA_ERROR_NOT_SUPPORTED) {  // Some virtual GPUs have no memory pools.
      pooled_ = false;
      result = driver().cuMemAlloc(&address_, bytes);
    }
    if (result != CUDA_SUCCESS) {
      check_allocation(result, bytes, fmt::format("on device {}", stream.device().id()));
    }
  }

  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  ~Allocation() override {
    release_in(context_, "free device memory", [&](const Driver& api) { return free(api); });
  }

  void* address() const { return std::bit_cast<void*>(address_); }
  void escape() noexcept override { escaped_ = true; }

  void release_on(StreamRef stream) {
    if (stream.context() != context_) {
      fail("a buffer of device {} cannot be released on a stream of another context",
           device_of(context_));
    }
    std::shared_ptr<void> former;  // Its release may run the owner's code, so not under the lock.
    const std::scoped_lock lock{mutex_};
    former = owner_;
    const ContextScope scope{context_};
    stream.wait(stream_);
    set_stream(stream);
  }

 private:
  // Another thread may release it, and the legacy stream waits for every per-thread stream.
  void set_stream(StreamRef stream) {
    stream_ = is_default(stream) ? CU_STREAM_LEGACY : stream.handle();
    owner_ = owner_of(stream);
  }

  CUresult free(const Driver& api) const {
    const RelaxedCaptureScope relaxed;
    if (escaped_ || !pooled_) {
      const CUresult waited = api.cuCtxSynchronize();
      return waited == CUDA_SUCCESS ? api.cuMemFree(address_) : waited;
    }
    if (!is_held_by_capture(stream_)) {
      immortal<Leftovers>().free_on(context_, stream_);
    } else if (!in_foreign_graph_) {
      immortal<Leftovers>().add(context_, stream_, address_);
      return CUDA_SUCCESS;
    }
    return api.cuMemFreeAsync(address_, stream_);
  }

  CUcontext context_;
  CUdeviceptr address_ = 0;
  bool pooled_ = true;
  bool in_foreign_graph_ = false;
  std::atomic<bool> escaped_{false};
  std::mutex mutex_;
  CUstream stream_ = nullptr;
  std::shared_ptr<void> owner_;
};

std::shared_ptr<Allocation> allocate_device(StreamRef stream, std::size_t bytes) {
  if (bytes == 0) {
    return nullptr;
  }
  const auto allocation = make_resource<Allocation>(stream, bytes);
  register_range(allocation->address(), bytes, allocation);
  if (any_capture()) {
    keep(stream, allocation);
  }
  return allocation;
}

std::shared_ptr<void> allocate_pinned(Device device, std::size_t bytes) {
  if (bytes == 0) {
    return nullptr;
  }
  const auto memory = make_resource<PinnedMemory>(device, bytes);
  register_range(memory->address(), bytes, memory);
  return {memory, memory->address()};
}

void* address_of(const Allocation* allocation) noexcept {
  return allocation != nullptr ? allocation->address() : nullptr;
}

void release_on(Allocation* allocation, StreamRef stream) {
  if (allocation != nullptr) {
    allocation->release_on(stream);
  }
}

void mark_exported(Allocation* allocation) noexcept {
  if (allocation != nullptr) {
    allocation->escape();
  }
}

std::optional<int> device_holding(const void* address) {
  const auto ask = [&](CUpointer_attribute attribute) {
    int value = 0;
    driver().cuPointerGetAttribute(&value, attribute, std::bit_cast<CUdeviceptr>(address));
    return value;
  };
  if (ask(CU_POINTER_ATTRIBUTE_MEMORY_TYPE) != CU_MEMORYTYPE_DEVICE ||
      ask(CU_POINTER_ATTRIBUTE_IS_MANAGED) != 0) {
    return std::nullopt;
  }
  return ask(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
}

void upload(StreamRef stream, const void* from, void* to, std::size_t bytes) {
  if (bytes == 0) {
    return;
  }
  if (stream.is_capturing()) {
    if (!keep(stream, nullptr)) {
      fail(
          "cannot make a Buffer from host data inside another library's capture, as each replay "
          "would read that data again; make it beforehand");
    }
    const auto staged = allocate_pinned(stream.device(), bytes);
    std::memcpy(staged.get(), from, bytes);
    copy(stream, staged.get(), bytes, to, bytes, 1);
    return;
  }
  copy(stream, from, bytes, to, bytes, 1);
  // The driver stages what the device cannot reach before it returns, but reads the rest later.
  unsigned type = 0;
  if (stream.device().attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) != 0 ||
      driver().cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                     std::bit_cast<CUdeviceptr>(from)) == CUDA_SUCCESS) {
    stream.synchronize();
  }
}

}  // namespace kiln::detail
