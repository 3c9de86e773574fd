#pragma once

#include <map>

#include "stencil/ir/program.hpp"

namespace kiln::detail {

/// Where a pass does its point operations, the gathers and scatters. Each works on a thread's cells
/// of a whole plane, so it is attached to an input, a stage or a store; or else it becomes a stage
/// of its own.
struct PointOps {
  PointOps() = default;
  /// `program` is a fusion's, whose gathers are its rows.
  PointOps(const ir::Program& program, const std::vector<ir::Id>& inputs);

  /// By the value of a plane: the operations on it once it is made, in order.
  std::map<ir::Id, std::vector<ir::Id>> of_plane;
  /// The operations that need a stage of their own.
  std::vector<ir::Id> stages;
};

}  // namespace kiln::detail
