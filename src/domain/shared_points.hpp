#pragma once

#include "domain/block_part.hpp"

namespace kiln::detail {

/// The positions of all sets of points during one call, on the host. Each part is given all the
/// points, and those that are not in it do nothing there.
class SharedPoints {
 public:
  /// Downloads the positions, which waits for the copier's stream.
  SharedPoints(const DomainStep& step, const ArrayCopier& copier);

  Fingerprint fingerprint() const;
  /// Uploads the positions to `part`, relative to its first cell.
  void upload_to(const BlockPart& part, const Halo& halo) const;
  /// Whether `part` owns the cell of a point, and so reads it right. `point` counts on through the
  /// grids of a batch.
  bool is_owner(const BlockPart& part, std::size_t set, std::size_t point) const;

 private:
  std::span<const double> position(std::size_t set, std::size_t point) const;

  const DomainStep& step_;
  ArrayCopier copier_;
  std::vector<std::vector<double>> positions_;  ///< By set, in C order.
};

}  // namespace kiln::detail
