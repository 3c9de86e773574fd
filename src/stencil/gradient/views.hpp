#pragma once

#include <deque>

#include "kiln/buffer.hpp"
#include "kiln/gradient.hpp"

// Views of arrays, and memory for new ones. A model is a dense view that only says how an array is
// to be laid out.
namespace kiln::detail {

/// With its axes in the order of `like`, if that has as many; else in C order.
AnyArrayView model_for(const Type& element, const Extents& shape,
                       const std::optional<AnyArrayView>& like = {});
AnyArrayView moved_to(const void* address, const AnyArrayView& array);
bool is_dense(const AnyArrayView& array);
bool has_layout_of(const AnyArrayView& array, const AnyArrayView& model);
/// The bytes that it takes among others.
std::size_t room_for(const AnyArrayView& model);

/// By NumPy's rules, which the caller has checked.
AnyArrayView broadcast_to(const AnyArrayView& array, const Extents& shape);
AnyArrayView slice_of(const AnyArrayView& array, std::size_t axis, std::int64_t first,
                      std::int64_t count, std::int64_t step = 1);
/// With a new axis, along which it repeats.
AnyArrayView repeated(const AnyArrayView& array, std::size_t axis, std::int64_t count);
/// Its last `rank` axes, at index 0 of the others.
AnyArrayView last_axes(const AnyArrayView& array, std::size_t rank);
Extents joined(const Extents& first, const Extents& second);

/// Gives arrays that last as long as it does. With no stream it only counts their bytes, and gives
/// addresses that are never used, from one of several regions.
class Arena {
 public:
  explicit Arena(std::optional<StreamRef> stream = {}, std::size_t region = 1)
      : stream_{stream}, region_{region} {}

  AnyArrayView take(const AnyArrayView& model);
  /// The array of that name if it is laid out like the model, and else a new one.
  AnyArrayView take(const AnyArrayView& model, const NamedArrays& offers, const std::string& name);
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
