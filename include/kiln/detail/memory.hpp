#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "kiln/detail/export.hpp"
#include "kiln/device.hpp"
#include "kiln/error.hpp"
#include "kiln/stream_ref.hpp"

// The untyped core of Buffer and PinnedBuffer. An allocation of no bytes is null.
namespace kiln::detail {

class Allocation;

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
KILN_API void release_on(Allocation* allocation, StreamRef stream);
KILN_API void mark_exported(Allocation* allocation) noexcept;

/// Nothing for memory that any device can use: pinned, managed, or unknown to the driver.
KILN_API std::optional<int> device_holding(const void* address);

/// Fills new memory from the host, and has done with `from` when it returns.
KILN_API void upload(StreamRef stream, const void* from, void* to, std::size_t bytes);

}  // namespace kiln::detail
