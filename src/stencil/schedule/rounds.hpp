#pragma once

#include "stencil/ir/program.hpp"

namespace kiln::detail {

/// When each value that needs an array is written to it. What a round writes, only later rounds
/// read from memory. A field's versions go to its own array, so each waits until the statements
/// before it have read the version before. What is done at points comes last in its round, which
/// may be round -1.
struct Rounds {
  /// `on_chip` and `aliases` are as for `form_groups`.
  Rounds(const ir::Program& program, const std::vector<bool>& on_chip,
         const std::vector<std::uint64_t>& aliases);

  std::vector<bool> is_stored;  ///< By value.
  std::vector<int>
      of_value;  ///< The first in which it can be worked out, or its own if it is stored.
  std::vector<int> of_reduction;  ///< By slot.
  std::vector<int> of_row;        ///< By its place in the program.
};

}  // namespace kiln::detail
