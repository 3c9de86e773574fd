#pragma once

#include "domain/shared_points.hpp"

namespace kiln::detail {

/// The reductions and the written series of one call, on their way from all parts to all ranks.
class Results {
 public:
  /// Takes those of this rank's parts, and waits for the mover's stream.
  Results(DomainStep& step, const Mover& mover, std::deque<Part>& parts, const SharedPoints& points,
          std::int64_t first_step, std::int64_t steps);

  /// Collective, and uses no device.
  void combine();
  /// Puts them in the user's arrays.
  void deliver() const;

 private:
  /// The rows of this call.
  AnyArrayView rows_of(const AnyArrayView& series) const;
  void take_totals(Part& part);
  void take_rows(const Part& part, const SharedPoints& points);

  DomainStep& step_;
  Mover mover_;
  std::int64_t first_step_;
  std::int64_t steps_;
  /// By reduction: its result at each step if a series keeps that, and else at the last.
  std::vector<std::vector<double>> totals_;
  /// By each series of points: its rows, with zeros for the points of other ranks.
  std::map<std::size_t, std::vector<std::byte>> rows_;
};

}  // namespace kiln::detail
