#pragma once

#include "domain/domain_step.hpp"
#include "stencil/run/loop.hpp"

// A rank's block is worked on in parts, each of which is an ordinary stencil on a small grid:
//
//     ~ ~ ~ ~ ~ ~    a halo    .
//     e e e e e e    an edge   : in arrays of its own, three halos deep
//     i i i i i i              '
//     i i i i i i    the interior
//     e e e e e e    an edge
//
// The interior takes its steps in the user's arrays, with no halo, and so gets the cells marked e
// wrong. An edge takes the same steps once its halo has arrived, and its results replace those.
namespace kiln::detail {

/// Where a part lies, in indices of the whole grid.
struct PartRegion {
  Box cells;  ///< The cells of its arrays.
  Box owned;  ///< The cells that it gets right. Each cell of the grid is owned by one part.
};

/// Splits this rank's block into the interior, which comes first, and an edge for each side that
/// has a neighbour.
std::vector<PartRegion> split_block(const DomainStep& step, const Halo& halo);

/// The interior or an edge of a block: its arrays, and the stencil bound to them.
class BlockPart {
 public:
  /// Throws `ArgumentError`.
  BlockPart(const DomainStep& step, const PartRegion& region, bool is_interior);

  /// Makes the loop that takes the part's steps from now on, in place of any earlier one.
  Loop& make_loop(const Feed& feed, const LoopOptions& options);
  /// Null before `make_loop`.
  Loop* loop() { return loop_.get(); }
  BoundState& bound() { return *bound_; }

  const PartRegion& region() const { return region_; }
  /// The arrays that the fields were bound to.
  const Patch& home() const { return home_; }
  /// `home()`, but with each state in the array that the loop has rotated it to.
  Patch current() const;
  /// The series by slot, arranged as in `Binding`. An edge has private arrays for the series that
  /// it writes. Every part has a private array of doubles for each series of reductions.
  const std::vector<AnyArrayView>& series() const { return series_; }
  /// The positions of each set of points, relative to the part's first cell. They are in C order,
  /// as int64 or double.
  const std::vector<AnyArrayView>& points() const { return points_; }

  /// Records that the work just put on `stream` follows all use of the part's memory.
  void note_use(StreamRef stream);

 private:
  AnyArrayView allocate(const AnyArrayView& prototype);
  void make_fields();
  std::vector<StencilArgument> arguments() const;
  Box box() const;

  const DomainStep& step_;
  PartRegion region_;
  std::deque<Workspace> memory_;
  Patch home_;
  std::vector<AnyArrayView> series_;
  std::vector<AnyArrayView> points_;
  std::unique_ptr<BoundState> bound_;
  std::unique_ptr<Loop> loop_;
};

}  // namespace kiln::detail
