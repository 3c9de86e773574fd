#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <cstddef>
#include <type_traits>

#include "kiln/detail/export.hpp"

namespace kiln {

namespace detail {
[[noreturn]] KILN_API void fail_subspan(std::size_t offset, std::size_t count, std::size_t size);
}

/// A run of elements in device memory that someone else owns. As a kernel's argument it stands for
/// its pointer.
template <class T>
class DeviceSpan {
 public:
  using element_type = T;

  DeviceSpan() = default;
  DeviceSpan(T* data, std::size_t size) noexcept : data_{data}, size_{size} {}

  template <class Mutable>
    requires std::is_same_v<const Mutable, T>
  DeviceSpan(const DeviceSpan<Mutable>& other) noexcept : DeviceSpan{other.data(), other.size()} {}

  T* data() const noexcept { return data_; }
  std::size_t size() const noexcept { return size_; }
  std::size_t size_bytes() const noexcept { return size_ * sizeof(T); }
  bool empty() const noexcept { return size_ == 0; }

  /// Throws if the part does not lie within this one.
  DeviceSpan subspan(std::size_t offset, std::size_t count) const {
    if (offset > size_ || count > size_ - offset) {
      detail::fail_subspan(offset, count, size_);
    }
    return {data_ + offset, count};
  }
  DeviceSpan subspan(std::size_t offset) const {
    return subspan(offset, offset < size_ ? size_ - offset : 0);
  }

 private:
  T* data_ = nullptr;
  std::size_t size_ = 0;
};

namespace detail {

/// What may be copied to a device as bytes. `__half2` is not trivially copyable, yet must pass.
template <class T>
concept DeviceValue = std::is_trivially_destructible_v<T> && !std::is_polymorphic_v<T>;

template <class T>
DeviceSpan<T> as_device_span(const DeviceSpan<T>& span) noexcept {
  return span;
}

/// A `DeviceSpan` or a `Buffer`.
template <class T>
concept DeviceRange = requires(const T& range) { detail::as_device_span(range); };

}  // namespace detail

}  // namespace kiln

#endif
