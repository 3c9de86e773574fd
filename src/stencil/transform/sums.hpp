#pragma once

#include "stencil/ir/program.hpp"

// Sees through the spelling of a sum, so that `(a + b) / 4` is planned as `0.25*a + 0.25*b` is.
namespace kiln::detail {

/// The multiply-adds for each cell of `values`, which must be all that is computed, in the
/// program's order. A sum costs by its count of distinct terms.
double count_operations(const ir::Program& program, const std::vector<ir::Id>& values);

/// A value that is a sum of neighbours in one array, each times a weight that is the same for all
/// cells.
class WeightedSum {
 public:
  /// Nothing if `root` is no such sum of `array`.
  static std::optional<WeightedSum> of(const ir::Program& program, ir::Id root, ir::Id array);

  const std::vector<ir::Offset>& offsets() const { return offsets_; }
  bool uses_scalars() const { return uses_scalars_; }
  /// The weight of each term, rounded to the program's type in a way that keeps their sum.
  std::vector<double> weights(const ir::Program& program, const std::vector<double>& scalars) const;

  /// Whether adding the terms one by one is as accurate as the text. It is not for `u + dt * (...)`
  /// in float, where a small change would be rounded at the size of `u` once for each of its terms.
  bool can_be_reordered(const ir::Program& program) const;

 private:
  std::vector<ir::Id> values_;  ///< All that it is made of, with the root last.
  std::vector<ir::Id> terms_;
  std::vector<ir::Offset> offsets_;
  bool uses_scalars_ = false;
  bool has_host_weights_ = true;  ///< Whether none of its scalars is on the device.
  bool repeats_a_term_ = false;
};

}  // namespace kiln::detail
