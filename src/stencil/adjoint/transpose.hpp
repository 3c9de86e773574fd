#pragma once

#include "stencil/adjoint/text_writer.hpp"

// A read takes the cell i + offset to i, so its adjoint takes i to i + offset. Where a rule folds a
// read back into the array, the cell that it finds there collects from more than one.
namespace kiln::detail {

/// The boundary rule of the gradient that goes back through a read of an array with `rule`.
ir::Rule transposed(const ir::Rule& rule);

/// An expression for the gradient by an array, given the `gradient` by a read of it at `offset`.
std::string transposed_read(TextWriter& writer, const std::string& gradient, const ir::Rule& rule,
                            const ir::Offset& offset, const Extents& grid);

}  // namespace kiln::detail
