#pragma once

#include <map>

#include "stencil/run/stencil_state.hpp"
#include "stencil/run/transfer.hpp"

namespace kiln::detail {

/// Views of some fields over one box of cells, in indices of the whole grid. Along an axis that
/// wraps, the box may go beyond the grid.
struct Patch {
  /// The view of `array`, which covers `cells`, over `part` alone.
  AnyArrayView within(const AnyArrayView& array, const Box& part) const;
  /// The shape that an array would have over other cells.
  Extents shape_over(const AnyArrayView& array, const Box& other) const;

  Box cells;
  std::size_t batch_axes = 0;
  std::map<std::size_t, AnyArrayView> arrays{};  ///< By the field's slot.
};

using Slots = std::vector<std::size_t>;

/// Adds a copy for each field in `slots`, of the cells that are in `from`, `to` and `limit`.
void add_copies(ViewPairs& pairs, const Patch& from, const Patch& to, const Box& limit,
                const Slots& slots);

/// Copies arrays of any strides on a stream. Its kernel is compiled as that of `stencil`.
struct ArrayCopier {
  /// Copies each pair's first view to its second, in as few launches as possible.
  void copy(ViewPairs pairs) const;
  /// `download` and `upload` have the host's elements in C order, and wait for the stream.
  std::vector<std::byte> download(const AnyArrayView& array) const;
  void upload(std::span<const std::byte> bytes, const AnyArrayView& array) const;

  StencilState& stencil;
  StreamRef stream;
};

inline std::size_t bytes_of(const AnyArrayView& array) {
  return array.size() * array.element().size;
}

}  // namespace kiln::detail
