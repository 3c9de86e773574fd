#pragma once

#include "domain/shared_points.hpp"

namespace kiln::detail {

/// Collects the reductions and written series of one call from all parts of all ranks, and gives
/// every rank the combined results.
class Results {
 public:
  /// Downloads the results of this rank's parts, which waits for the copier's stream.
  Results(DomainStep& step, const ArrayCopier& copier, std::deque<BlockPart>& parts,
          const SharedPoints& points, std::int64_t first_step, std::int64_t steps);

  /// Collective. Combines the results of all ranks, on the host.
  void combine();
  /// Writes the combined results to the user's arrays.
  void deliver() const;

 private:
  /// The rows of `series` that belong to the steps of this call.
  AnyArrayView rows_of(const AnyArrayView& series) const;
  void take_totals(BlockPart& part);
  void take_rows(const BlockPart& part, const SharedPoints& points);

  DomainStep& step_;
  ArrayCopier copier_;
  std::int64_t first_step_;
  std::int64_t steps_;
  /// By reduction: its result at each step if a series keeps that, and else at the last.
  std::vector<std::vector<double>> totals_;
  /// By the slot of a series of points: its rows, with zeros for the points of other ranks.
  std::map<std::size_t, std::vector<std::byte>> rows_;
};

}  // namespace kiln::detail
