#pragma once

#include "stencil/schedule/cost_model.hpp"

namespace kiln::detail {

/// Counts the work of one thread of a pass in one step at one plane, which the cost model turns
/// into a time. weights.def explains the units.
struct ThreadWork {
  ThreadWork(const MarchShape& shape, const Weights& weights);

  double arithmetic = 0;      ///< In multiply-adds.
  double other_slots = 0;     ///< The issue slots of all else.
  double side_slots = 0;      ///< What the code for `Edges::sides` adds to those.
  double all_edge_slots = 0;  ///< What the code for `Edges::all` adds.
  double exchanges = 0;       ///< Words through the path that shuffles, shared memory and L1 share.
  double routines = 0;        ///< Divisions and functions, each of which branches.
  double indices;             ///< The uses of a cell's index.
  double barriers = 0;
  double moved_words = 0;  ///< The words that go in or out in a round.
  double registers = 0;    ///< The registers that it would take if there were no limit.
  double code_size = 0;    ///< The instructions of the loops that run at once.
};

/// The most registers that a thread can have, given the block's size and `min_blocks`.
int register_limit(const MarchShape& shape);

}  // namespace kiln::detail
