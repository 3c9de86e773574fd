#pragma once

#include <deque>

#include "kiln/buffer.hpp"
#include "kiln/gradient.hpp"

// Views of arrays, and memory for new ones. A prototype is a dense view that only says how an array
// is to be laid out.
namespace kiln::detail {

/// A prototype with its axes in the order of `like`, if that has as many, and else in C order.
AnyArrayView prototype_for(const Type& element, const Extents& shape,
                           const std::optional<AnyArrayView>& like = {});
/// `array`, at another address.
AnyArrayView moved_to(const void* address, const AnyArrayView& array);
bool is_dense(const AnyArrayView& array);
/// The bytes of a dense array.
DeviceSpan<std::byte> memory_of(const AnyArrayView& dense);
bool has_layout_of(const AnyArrayView& array, const AnyArrayView& prototype);
/// The bytes that an array takes in an arena, with the padding that aligns the next.
std::size_t room_for(const AnyArrayView& prototype);

/// Broadcasts by NumPy's rules. The caller must have checked that the shapes fit.
AnyArrayView broadcast_to(const AnyArrayView& array, const Extents& shape);
AnyArrayView slice_of(const AnyArrayView& array, std::size_t axis, std::int64_t first,
                      std::int64_t count, std::int64_t step = 1);
/// `array` with a new axis, along which it repeats.
AnyArrayView repeated(const AnyArrayView& array, std::size_t axis, std::int64_t count);
/// The last `rank` axes of `array`, at index 0 of the others.
AnyArrayView last_axes(const AnyArrayView& array, std::size_t rank);
Extents joined(const Extents& first, const Extents& second);

/// Allocates arrays that live as long as it does. With no stream it only counts their bytes, and
/// returns fake addresses. Those of arenas with different values of `region` do not overlap.
class Arena {
 public:
  explicit Arena(std::optional<StreamRef> stream = {}, std::size_t region = 1)
      : stream_{stream}, region_{region} {}

  AnyArrayView take(const AnyArrayView& prototype);
  /// The array of that name if it is laid out like the prototype, and else a new one.
  AnyArrayView take(const AnyArrayView& prototype, const NamedArrays& offers,
                    const std::string& name);
  /// Counts what a stencil allocates for itself.
  void count(std::size_t bytes) { bytes_ += bytes; }
  std::size_t bytes() const { return bytes_; }

 private:
  std::optional<StreamRef> stream_;
  std::size_t region_;
  std::deque<Buffer<std::byte>> buffers_;
  std::size_t bytes_ = 0;
};

}  // namespace kiln::detail
