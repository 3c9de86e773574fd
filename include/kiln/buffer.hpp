#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <concepts>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "kiln/copy.hpp"
#include "kiln/detail/export.hpp"
#include "kiln/detail/memory.hpp"
#include "kiln/device_span.hpp"
#include "kiln/stream_ref.hpp"

namespace kiln {

/// Memory from the device's `MemoryPool`, allocated and released in a stream's order. Copies share
/// it, and the last one releases it. It keeps a Kiln `Stream` alive; any other stream must outlive
/// it.
template <detail::DeviceValue T>
class Buffer : public DeviceSpan<T> {
 public:
  Buffer() = default;

  /// The elements are left uninitialised.
  Buffer(StreamRef stream, std::integral auto count)
      : Buffer{detail::allocate_device(stream, detail::byte_count(count, sizeof(T))),
               static_cast<std::size_t>(count)} {}

  /// A copy of a host range, which may change as soon as this returns, or of device memory.
  template <detail::Memory Source>
    requires std::same_as<const detail::ElementOf<const Source>, const T>
  Buffer(StreamRef stream, const Source& source) : Buffer{stream, std::size(source)} {
    if constexpr (detail::DeviceRange<Source>) {
      kiln::copy(stream, source, *this);
    } else {
      detail::upload(stream, std::data(source), this->data(), this->size_bytes());
    }
  }

  Buffer(const Buffer&) = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer() = default;

  /// Copies it to the host after `stream`'s work so far, and waits for that.
  std::vector<T> to_vector(StreamRef stream) const {
    std::vector<T> values(this->size());
    kiln::copy(stream, *this, values);
    stream.synchronize();
    return values;
  }

  /// Releases it in `stream`'s order instead, and makes that wait for the former one's work so far.
  void release_on(StreamRef stream) const { detail::release_on(allocation_.get(), stream); }

  /// Says that streams which Kiln does not know may use it, so that it is not reused before the
  /// device has been idle.
  void mark_exported() const noexcept { detail::mark_exported(allocation_.get()); }

 private:
  friend detail::BufferAccess;

  Buffer(std::shared_ptr<detail::Allocation> memory, std::size_t count)
      : DeviceSpan<T>{static_cast<T*>(detail::address_of(memory.get())), count},
        allocation_{std::move(memory)},
        context_{detail::context_of(allocation_.get())} {}

  void swap(Buffer& other) noexcept {
    std::swap<DeviceSpan<T> >(*this, other);
    allocation_.swap(other.allocation_);
    std::swap(context_, other.context_);
  }

  std::shared_ptr<detail::Allocation> allocation_;
  const detail::Context* context_ = nullptr;  // The allocation's, which each launch needs.
};

template <detail::DeviceValue T>
void fill(StreamRef stream, const Buffer<T>& to, const std::type_identity_t<T>& value) {
  detail::require_usable(detail::BufferAccess::allocation(to));
  fill(stream, DeviceSpan<T>{to}, value);
}

template <detail::Memory Source>
Buffer(StreamRef, const Source&) -> Buffer<std::remove_const_t<detail::ElementOf<const Source> > >;

}  // namespace kiln

#endif
