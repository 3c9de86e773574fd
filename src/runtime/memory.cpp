// Device allocations. Each is freed on its own stream, or once the device is idle if unknown
// streams may be using it.

#include "kiln/detail/memory.hpp"

#include <atomic>
#include <bit>
#include <new>

#include "kiln/event.hpp"
#include "runtime/capture.hpp"
#include "runtime/device_memory.hpp"
#include "runtime/idle_releases.hpp"
#include "runtime/streams.hpp"
#include "support/fork.hpp"
#include "support/log.hpp"

namespace kiln::detail {
namespace {

void* try_to_allocate(Allocator& allocator, StreamRef stream, std::size_t bytes) {
  const ContextScope scope{stream.context()};
  const RelaxedCaptureScope relaxed;
  try {
    return allocator.allocate(stream, bytes);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void* allocate_or_trim(Allocator& allocator, StreamRef stream, std::size_t bytes) {
  void* address = try_to_allocate(allocator, stream, bytes);
  if (address == nullptr) {
    MemoryPool{stream.device()}.trim();
    address = try_to_allocate(allocator, stream, bytes);
  }
  if (address == nullptr) {
    fail_in_driver(CUDA_ERROR_OUT_OF_MEMORY,
                   fmt::format("allocate {} bytes on device {}", bytes, stream.device().id()));
  }
  return address;
}

}  // namespace

class Allocation {
 public:
  Allocation(StreamRef stream, std::size_t bytes)
      : device_{stream.device()}, bytes_{bytes}, context_{covering_context(stream)} {
    set_stream(stream);
    address_ = allocate_or_trim(*allocator_, stream, bytes);
  }

  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  ~Allocation() {
    forget_range(address_);
    try {
      if (primary_.is_alive() && (is_exported_ || !free_on_stream())) {
        free_once_idle();
      }
    } catch (const DriverError& error) {
      check_release(static_cast<CUresult>(error.code()), "free device memory");
    } catch (const std::exception& error) {
      log(LogLevel::warning, "cannot free device memory: {}", error.what());
    }
  }

  void* address() const { return address_; }
  const Context& primary() const { return primary_; }
  void mark_exported() { is_exported_ = true; }
  bool is_exported() const { return is_exported_; }

  void release_on(StreamRef stream) {
    primary_.require_alive("buffer");
    if (stream.device() != device_) {
      fail("a buffer of device {} cannot be released on a stream of another context, on device {}",
           device_.id(), stream.device().id());
    }
    std::shared_ptr<void> former;  // Its release may run the owner's code, so not under the lock.
    const std::scoped_lock lock{mutex_};
    former = owner_;
    const Context context = covering_context(stream);
    if (stream.handle() != stream_ || context != context_) {
      stream.wait(mark_work_so_far());
    }
    context_ = context;
    set_stream(stream);
  }

 private:
  // A default stream is stored as the legacy one: another thread may free the memory, and the
  // legacy stream waits for every per-thread stream.
  void set_stream(StreamRef stream) {
    stream_ = is_default(stream) ? CU_STREAM_LEGACY : stream.handle();
    owner_ = owner_of(stream);
  }

  Event mark_work_so_far() const {
    const ContextScope scope{context_.handle};
    return Event{StreamRef{stream_}};
  }

  /// Frees in stream order. Returns false if that would disturb a capture, or the context is gone.
  bool free_on_stream() const {
    if (context_ != primary_ && !context_.is_alive()) {
      return false;
    }
    const ContextScope scope{context_.handle};
    const std::shared_lock no_captures{capture_mutex()};
    if (would_disturb_capture(stream_)) {
      return false;
    }
    const RelaxedCaptureScope relaxed;
    allocator_->deallocate(stream_, address_, bytes_);
    return true;
  }

  void free_once_idle() const {
    if (context_ != primary_ && context_.is_alive()) {
      wait_for_context(context_);  // The host may destroy a context of its own at any time.
    }
    release_when_idle(device_.id(), bytes_,
                      [allocator = allocator_, device = device_, primary = &primary_,
                       address = address_, bytes = bytes_] {
                        release_in(*primary, "free device memory", [&](const Driver& /*api*/) {
                          allocator->deallocate(memory_stream(device), address, bytes);
                          return CUDA_SUCCESS;
                        });
                      });
  }

  Device device_;
  const Context& primary_ = primary_context(device_.id());
  std::shared_ptr<Allocator> allocator_ = allocator_of(device_);
  std::size_t bytes_;
  void* address_ = nullptr;
  std::atomic<bool> is_exported_{false};

  Mutex mutex_;
  Context context_;  ///< The `covering_context` of `stream_`.
  CUstream stream_ = nullptr;
  std::shared_ptr<void> owner_;
};

std::shared_ptr<Allocation> allocate_device(StreamRef stream, std::size_t bytes) {
  if (bytes == 0) {
    return nullptr;
  }
  // A graph that held the allocation as a node could not be replayed until that was freed.
  const bool disturbs_capture = would_disturb_capture(stream);
  const StreamRef home = disturbs_capture ? memory_stream(stream.device()) : stream;
  const auto allocation = std::make_shared<Allocation>(home, bytes);
  register_range(allocation->address(), bytes, allocation, allocation.get());
  if (disturbs_capture) {
    allocation->mark_exported();
    const RelaxedCaptureScope relaxed;
    home.synchronize();
    if (const auto graph = graph_resources_of(stream)) {
      graph->keep(allocation);
    }
  }
  return allocation;
}

void* address_of(const Allocation* allocation) noexcept {
  return allocation != nullptr ? allocation->address() : nullptr;
}

const Context* context_of(const Allocation* allocation) noexcept {
  return allocation != nullptr ? &allocation->primary() : nullptr;
}

void require_usable(const Allocation* allocation) {
  if (allocation != nullptr) {
    allocation->primary().require_alive("buffer");
  }
}

void release_on(Allocation* allocation, StreamRef stream) {
  if (allocation != nullptr) {
    allocation->release_on(stream);
  }
}

void mark_exported(Allocation* allocation) noexcept {
  if (allocation != nullptr) {
    allocation->mark_exported();
  }
}

bool is_exported(const Allocation* allocation) noexcept {
  return allocation != nullptr && allocation->is_exported();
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

}  // namespace kiln::detail
