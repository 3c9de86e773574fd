#pragma once

#include "stencil/adjoint/text_writer.hpp"

// A read takes the cell i + offset to i, so its adjoint takes i to i + offset. Where a rule folds a
// read back into the array, the cell that it finds there collects from more than one.
namespace kiln::detail {

/// The rule of what is handed back through a read of an array with `rule`.
ir::Rule transposed(const ir::Rule& rule);

/// An expression for what the cells of an array get of `gradient`, which is by a read of it.
std::string transposed_read(TextWriter& writer, const std::string& gradient, const ir::Rule& rule,
                            const ir::Offset& offset, const Extents& grid);

}  // namespace kiln::detail
