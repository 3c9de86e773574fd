#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "kiln/array_view.hpp"
#include "kiln/detail/export.hpp"
#include "kiln/device.hpp"
#include "kiln/error.hpp"
#include "kiln/stream_ref.hpp"

// The untyped core of Buffer and PinnedBuffer. An allocation of no bytes is null.
namespace kiln::detail {

class Allocation;
struct Context;

template <std::integral Count>
std::size_t byte_count(Count count, std::size_t element_size) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, element_size, &bytes)) {
    throw ArgumentError{"cannot allocate " + std::to_string(count) + " elements"};
  }
  return bytes;
}

KILN_API std::shared_ptr<Allocation> allocate_device(StreamRef stream, std::size_t bytes);
KILN_API std::shared_ptr<void> allocate_pinned(Device device, std::size_t bytes);

KILN_API void* address_of(const Allocation* allocation) noexcept;
/// The primary context whose reset would take the memory away.
KILN_API const Context* context_of(const Allocation* allocation) noexcept;
/// Throws if that context has been reset.
KILN_API void require_usable(const Allocation* allocation);
KILN_API void release_on(Allocation* allocation, StreamRef stream);
KILN_API void mark_exported(Allocation* allocation) noexcept;
bool is_exported(const Allocation* allocation) noexcept;

/// The way in to a `Buffer`. Other ranges have no allocation.
struct BufferAccess {
  template <class Range>
  static Allocation* allocation(const Range& range) noexcept {
    if constexpr (requires { range.allocation_.get(); }) {
      return range.allocation_.get();
    } else {
      return nullptr;
    }
  }

  static const Context* context(const auto& buffer) noexcept { return buffer.context_; }
};

/// Nothing for memory that any device can use: pinned, managed, or unknown to the driver.
KILN_API std::optional<int> device_holding(const void* address);
/// Whether the driver knows it as memory that kernels can use, such as pinned memory.
KILN_API bool is_in_reach_of_kernels(const AnyArrayView& array);
/// Whether a copy may use this host memory after the call has returned.
KILN_API bool is_copied_later(Device device, const void* address);

/// Fills new memory from the host, and has done with `from` when it returns.
KILN_API void upload(StreamRef stream, const void* from, void* to, std::size_t bytes);

}  // namespace kiln::detail
