#pragma once

#include "compile/source/source_tree.hpp"

namespace kiln::detail {

/// Whether a program's own macros may add so many tokens that only its expanded text can show how
/// deep it is. It errs towards yes, but does not follow names that macros paste together.
bool macros_may_nest_deeply(const SourceTree& tree);

}  // namespace kiln::detail
