#pragma once

#include "stencil/ir/program.hpp"

// Bounds inference: at which cells each value is needed, and at which it can be computed.
namespace kiln::detail {

/// Fills in `least`, `most` and `has_neighbours_read` of each field.
void measure_reach(ir::Program& program);

/// A count of cells at the low and at the high end of each axis.
struct Margins {
  ir::Offset low{};
  ir::Offset high{};
};

/// How far the default box stays from the ends of the grid, so that no read passes a `ghost` side.
Margins ghost_margins(const ir::Program& program);

/// The cells of one step.
struct Geometry {
  Box box;
  Extents grid;                 ///< The shape of a temporary.
  std::vector<Extents> shapes;  ///< Of each field, without its components.

  bool operator==(const Geometry&) const = default;
};

bool is_empty(const Box& box);

/// For each value, the cells at which it is computed. An array's cells go beyond its shape only at
/// a `ghost` side.
std::vector<Box> needed_regions(const ir::Program& program, const Geometry& geometry);

/// Throws `StencilError` if a field lacks a cell that the box needs.
void check_reads(const ir::Program& program, const Geometry& geometry);
/// The check of `check_reads`, from the results of `measure_reach` alone. That is enough for a
/// program without stages.
void check_reach(const ir::Program& program, const Geometry& geometry);

}  // namespace kiln::detail
