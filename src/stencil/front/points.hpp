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

  /// `version` is that of the field which `node` reads at points.
  ir::Id gather(const Node& node, ir::Id version);
  /// What the field of `target` holds within the box afterwards.
  ir::Id scatter(const Node& target, const std::string& assignment, ir::Id old, ir::Id amount);

  ir::Id read_row(const Node& node);
  /// For any assignment but those that reduce.
  void write_row(const Node& target, const std::string& assignment, ir::Id value);

  /// For a value that is assigned to a whole field, or reduced.
  void require_no_points(const Node& target, ir::Id value) const;

 private:
  /// For a value that must be one of the points `wanted`, or be the same everywhere.
  void require_points(const Node& target, ir::Id value, std::optional<std::size_t> wanted) const;
  std::size_t slot_of(const std::string& name) const { return names_.globals.at(name).slot; }

  const Names& names_;
  const CallChain& chain_;
  ir::Builder& builder_;
};

/// Fills in where each series is used.
void note_uses_of_series(ir::Program& program);

}  // namespace kiln::detail
