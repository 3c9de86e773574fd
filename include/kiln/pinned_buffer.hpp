#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <concepts>
#include <cstddef>
#include <memory>
#include <utility>

#include "kiln/detail/memory.hpp"
#include "kiln/device.hpp"
#include "kiln/device_span.hpp"

namespace kiln {

/// Page-locked host memory, which copies reach at full speed and without holding up the host. Every
/// device can use it. Copies share the memory, which outlasts them until the device has been idle.
template <detail::DeviceValue T>
class PinnedBuffer {
 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = T*;

  PinnedBuffer() = default;

  /// The elements are left uninitialised.
  explicit PinnedBuffer(std::integral auto count, Device device = Device::current())
      : memory_{detail::allocate_pinned(device, detail::byte_count(count, sizeof(T)))},
        size_{static_cast<std::size_t>(count)} {}

  T* data() const noexcept { return static_cast<T*>(memory_.get()); }
  std::size_t size() const noexcept { return memory_ ? size_ : 0; }
  bool empty() const noexcept { return size() == 0; }

  T* begin() const noexcept { return data(); }
  T* end() const noexcept { return data() + size(); }
  T& operator[](std::size_t index) const noexcept { return data()[index]; }

 private:
  std::shared_ptr<void> memory_;
  std::size_t size_ = 0;
};

}  // namespace kiln

#endif
