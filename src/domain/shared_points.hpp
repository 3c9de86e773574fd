#pragma once

#include "domain/part.hpp"

namespace kiln::detail {

/// The positions of all sets of points during one call, on the host. Each part is given all the
/// points, and those that are not in it do nothing there.
class SharedPoints {
 public:
  /// It waits for the mover's stream.
  SharedPoints(const DomainStep& step, const Mover& mover);

  Facts facts() const;
  void give_to(const Part& part, const Halo& halo) const;
  /// Whether it is the one part of all ranks that reads a point right. Points count on through the
  /// grids of a batch.
  bool is_own(const Part& part, std::size_t set, std::size_t point) const;

 private:
  std::span<const double> position(std::size_t set, std::size_t point) const;

  const DomainStep& step_;
  Mover mover_;
  std::vector<std::vector<double>> positions_;  ///< By set, in C order.
};

}  // namespace kiln::detail
