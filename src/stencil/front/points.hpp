#pragma once

#include "stencil/front/names.hpp"
#include "stencil/ir/builder.hpp"

namespace kiln::detail {

/// Lowers what a text does with points and series, and keeps values of points apart from those of
/// cells. Each function throws `StencilError`.
class PointLowering {
 public:
  PointLowering(const Names& names, const CallChain& chain, ir::Builder& builder)
      : names_{names}, chain_{chain}, builder_{builder} {}

  /// Lowers a read at points. `version` is the field's current version.
  ir::Id gather(const Node& node, ir::Id version);
  /// Lowers a write at points. Returns what the field of `target` then holds within the box.
  ir::Id scatter(const Node& target, const std::string& assignment, ir::Id old, ir::Id amount);

  ir::Id read_row(const Node& node);
  /// Lowers an assignment to a series, other than a reduction.
  void write_row(const Node& target, const std::string& assignment, ir::Id value);

  /// Throws if `value`, which is assigned to a whole field or reduced, is a value of points.
  void require_no_points(const Node& target, ir::Id value) const;

 private:
  /// Throws unless `value` is a value of the points `wanted`, or is the same everywhere.
  void require_points(const Node& target, ir::Id value, std::optional<std::size_t> wanted) const;
  std::size_t slot_of(const std::string& name) const { return names_.globals.at(name).slot; }

  const Names& names_;
  const CallChain& chain_;
  ir::Builder& builder_;
};

/// Fills in `points` and `is_single` of each series.
void note_uses_of_series(ir::Program& program);

}  // namespace kiln::detail
