#pragma once

#include "stencil/ir/program.hpp"

namespace kiln::detail {

/// Decides which values of a step are stored in arrays, and sorts them into generations by their
/// dependencies: what one generation writes, only later ones read from memory. A field's versions
/// go to its own array, so each waits until the statements before it have read the version before.
/// Work at points comes last in its generation, which may be -1.
struct Generations {
  /// `on_chip` and `aliases` are as for `form_groups`.
  Generations(const ir::Program& program, const std::vector<bool>& on_chip,
              const std::vector<std::uint64_t>& aliases);

  std::vector<bool> is_stored;  ///< By value.
  std::vector<int>
      /// For a stored value, the generation that writes it. For any other, the first that can
      /// compute it.
      of_value;
  std::vector<int> of_reduction;  ///< By slot.
  std::vector<int> of_row;        ///< By its place in the program.
};

}  // namespace kiln::detail
