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
// The interior takes its steps in the user's arrays, with no halo, and so spoils the cells marked
// e. An edge takes them once its halo has come, and mends those.
namespace kiln::detail {

/// Both are cells of the whole grid.
struct Region {
  Box cells;  ///< That it works on.
  Box own;    ///< That it gets right. Each cell of the grid is in one of these.
};

/// The interior comes first.
std::vector<Region> regions_of(const DomainStep& step, const Halo& halo);

class Part {
 public:
  /// Throws `ArgumentError`.
  Part(const DomainStep& step, const Region& region, bool is_interior);

  /// From now on it takes its steps in a loop.
  Loop& make_loop(const Feed& feed, const LoopOptions& options);
  /// Null if it has none.
  Loop* loop() { return loop_.get(); }
  BoundState& bound() { return *bound_; }

  const Region& region() const { return region_; }
  /// The arrays that it was bound to.
  const Patch& home() const { return home_; }
  /// The same, with the states where they are now.
  Patch now() const;
  /// By slot, as `Binding` has them. Those that it writes are its own, but for the rows of the
  /// interior. Those of reductions are of doubles.
  const std::vector<AnyArrayView>& series() const { return series_; }
  /// By slot, in C order, and of int64 or double. They count from its first cell.
  const std::vector<AnyArrayView>& points() const { return points_; }

  /// Says that the work just put on `stream` follows all use of its memory.
  void note_use(StreamRef stream);

 private:
  AnyArrayView allocate(const AnyArrayView& model);
  void make_fields();
  std::vector<StencilArgument> arguments() const;
  Box box() const;

  const DomainStep& step_;
  Region region_;
  std::deque<Workspace> memory_;
  Patch home_;
  std::vector<AnyArrayView> series_;
  std::vector<AnyArrayView> points_;
  std::unique_ptr<BoundState> bound_;
  std::unique_ptr<Loop> loop_;
};

}  // namespace kiln::detail
