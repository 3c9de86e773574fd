#pragma once

#include "stencil/ir/program.hpp"

// The reference interpreter, which defines what a program means. It is plain and slow, and the
// tests compare transformed programs and generated kernels with it.
namespace kiln::detail::ir {

/// Evaluates one operation, rounded to its type. `value` must be a number, or depend on nothing but
/// its operands.
Number apply(const Program& program, const Value& value, std::vector<Number> operands);

/// A field on the host, in C order with its components last. A complex one has an axis of those
/// too, for its parts.
struct HostField {
  Extents shape;
  std::vector<Number> cells;
};

/// The step's number, and the series and points. Each array has two axes, and a complex series a
/// third for its parts.
struct HostTime {
  std::int64_t step = 0;
  std::vector<HostField> series{};  ///< By step and point.
  std::vector<HostField> points{};  ///< By point and axis.
};

/// Takes one step, each statement over the whole box before the next, and returns the reductions.
/// `grid` is the shape of the temporaries. Throws `Error` if a cell is read that does not exist.
std::vector<double> interpret(const Program& program, std::vector<HostField>& fields,
                              const std::vector<double>& scalars, const Box& box,
                              const Extents& grid, HostTime& time);

}  // namespace kiln::detail::ir
