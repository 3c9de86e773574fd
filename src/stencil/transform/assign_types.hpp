#pragma once

#include "stencil/ir/program.hpp"

namespace kiln::detail {

/// The element types of a step's arrays, by slot.
struct Elements {
  std::vector<Type> fields;
  std::vector<Type> series{};
  std::vector<Type> points{};
};

/// Gives each field its element, and each value the type that follows from those. What is written
/// is converted to its field's element, and each complex value becomes two real ones:
///
///     z[0] = 2j * z   ->   z.real = -(2 * z.imag);  z.imag = 2 * z.real
///
/// Throws `StencilError` for a complex value where there can be none.
ir::Program assign_types(const ir::Program& text, const Elements& elements, bool is_double);

/// The rule of an imaginary part, given that of the real one: a constant beyond an edge is real.
std::size_t rule_of_imaginary(ir::Program& program, std::size_t rule);

}  // namespace kiln::detail
