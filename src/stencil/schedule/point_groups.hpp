#pragma once

#include "stencil/schedule/schedule.hpp"

namespace kiln::detail {

/// What one kernel does at the points of one set: a scatter, or else some rows.
struct PointTask {
  std::optional<ir::Id> scatter{};
  std::vector<ir::Row> rows{};

  /// Nothing for rows of one number.
  std::optional<std::size_t> points(const ir::Program& step) const;
  /// The gathers that it needs.
  std::vector<ir::Id> gathers(const ir::Program& step) const;
  /// Takes the rows of `other` too, if they are of the same points.
  bool absorb(const PointTask& other, const ir::Program& step);
};

/// Its program has all the step's fields, of which it reads what their arrays hold when it runs.
/// `saved` has the gathers that were taken earlier, and their places in `series`.
Group make_point_group(const ir::Program& step, const PointTask& task,
                       const std::vector<ir::Series>& series,
                       const std::map<ir::Id, std::size_t>& saved);

}  // namespace kiln::detail
