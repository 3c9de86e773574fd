#pragma once

#include "stencil/ir/program.hpp"

// Where each value is needed, and where it exists.
namespace kiln::detail {

/// Fills in how far each field is read.
void measure_reach(ir::Program& program);

/// The cells that `ghost` sides take off the box, at the low and at the high end of each axis.
struct Margins {
  ir::Offset low{};
  ir::Offset high{};
};

Margins ghost_margins(const ir::Program& program);

/// The cells of one step.
struct Geometry {
  Box box;
  Extents grid;                 ///< The shape of a temporary.
  std::vector<Extents> shapes;  ///< Of each field, without its components.

  bool operator==(const Geometry&) const = default;
};

bool is_empty(const Box& box);

/// By value: the cells at which it is worked out. Only beyond a `ghost` side do those of an array
/// leave it.
std::vector<Box> needed_regions(const ir::Program& program, const Geometry& geometry);

/// Throws `StencilError` if a field lacks a cell that the box needs.
void check_reads(const ir::Program& program, const Geometry& geometry);
/// The same from `measure_reach` alone, which is enough for a program without stages.
void check_reach(const ir::Program& program, const Geometry& geometry);

}  // namespace kiln::detail
