#pragma once

#include "stencil/schedule/schedule.hpp"

namespace kiln::detail {

/// What one kernel does at the points of one set: a scatter, or else some rows.
struct PointTask {
  std::optional<ir::Id> scatter{};
  std::vector<ir::Row> rows{};

  /// The slot of the set of points. Nothing for rows of one number.
  std::optional<std::size_t> points(const ir::Program& step) const;
  /// The gathers that the task depends on.
  std::vector<ir::Id> gathers(const ir::Program& step) const;
  /// Merges the rows of `other` into this task if they are of the same points, and says whether it
  /// did.
  bool absorb(const PointTask& other, const ir::Program& step);
};

/// Makes the group for a task. It has all the step's fields, and reads whichever version their
/// arrays hold when it runs. `saved` maps the gathers that were taken earlier to their places in
/// `series`.
Group make_point_group(const ir::Program& step, const PointTask& task,
                       const std::vector<ir::Series>& series,
                       const std::map<ir::Id, std::size_t>& saved);

}  // namespace kiln::detail
