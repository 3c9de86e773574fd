#pragma once

#include "stencil/front/names.hpp"

namespace kiln::detail {

/// Checks that all the uses of a text's names agree in their offsets and components. Both functions
/// throw `StencilError`.
class Subscripts {
 public:
  Subscripts(const Syntax& syntax, const CallChain& chain, ir::Program& program)
      : syntax_{syntax}, chain_{chain}, program_{program} {}

  /// Checks a use of a field, and records that its array must have that component.
  void check_component(std::size_t slot, std::optional<int> component, const Node& node);
  /// Checks the count of a node's offsets, and returns them. Zero if it has none.
  ir::Offset offset_of(const Node& node);

 private:
  const Syntax& syntax_;
  const CallChain& chain_;
  ir::Program& program_;
  std::map<std::size_t, int> first_lines_;   ///< Where each field was first used.
  std::map<std::string, int> offset_lines_;  ///< Where each name first had offsets.
};

}  // namespace kiln::detail
