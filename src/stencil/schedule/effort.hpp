#pragma once

#include "stencil/schedule/cost_model.hpp"

namespace kiln::detail {

/// What one thread of a pass does in one step at one plane. weights.def explains the units.
struct Effort {
  Effort(const MarchShape& shape, const Weights& weights);

  double arithmetic = 0;  ///< In multiply-adds.
  double others = 0;      ///< Slots.
  double at_sides = 0;    ///< The slots that the code for the sides adds,
  double at_edges = 0;    ///< and that for all edges.
  double exchanges = 0;   ///< Words through the path that shuffles, shared memory and L1 share.
  double routines = 0;    ///< Divisions and functions, each of which branches.
  double indices;         ///< The uses of a cell's index.
  double barriers = 0;
  double state = 0;      ///< The words that go in or out in a round.
  double registers = 0;  ///< That it would take, if it had any number.
  double code = 0;       ///< The size of the loops that run at once.
};

/// The most registers that a thread of it can have.
int register_room(const MarchShape& shape);

}  // namespace kiln::detail
