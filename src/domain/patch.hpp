#pragma once

#include <map>

#include "stencil/run/stencil_state.hpp"
#include "stencil/run/transfer.hpp"

namespace kiln::detail {

/// Some fields, over a box of the whole grid. Along an axis that wraps, it may go beyond the grid.
struct Patch {
  /// One array's part for some of its cells.
  AnyArrayView within(const AnyArrayView& array, const Box& part) const;
  /// The shape that an array would have over other cells.
  Extents shape_over(const AnyArrayView& array, const Box& other) const;

  Box cells;
  std::size_t batch_rank = 0;
  std::map<std::size_t, AnyArrayView> arrays{};  ///< By the field's slot.
};

using Slots = std::vector<std::size_t>;

/// Adds the copies of those cells within `limit` that both have.
void add_copies(ViewPairs& pairs, const Patch& from, const Patch& to, const Box& limit,
                const Slots& slots);

/// Copies arrays of any strides on a stream. Its kernel is compiled as that of `stencil`.
struct Mover {
  /// In as few launches as it can.
  void copy(ViewPairs pairs) const;
  /// Both take the host's elements in C order, and wait for the stream.
  std::vector<std::byte> download(const AnyArrayView& array) const;
  void upload(std::span<const std::byte> bytes, const AnyArrayView& array) const;

  StencilState& stencil;
  StreamRef stream;
};

inline std::size_t bytes_of(const AnyArrayView& array) {
  return array.size() * array.element().size;
}

}  // namespace kiln::detail
