#pragma once

#include <map>

#include "stencil/adjoint/step_function.hpp"

// The adjoint of a step takes the gradient by the step's results, which is called the seed, to the
// gradient by its arguments. It is written as a text in the notation, and runs over the whole grid.
// For `next[0] = k[0] * u[1]`, with `next` feeding `u`, it is in essence:
//
//   g = inside ? d_u[0] : 0          what the step wrote
//   d_k[0] += g * old_u[1]           a coefficient collects from every step
//   t = g * old_k[0]
//   next_u[0] = t[-1] + (d_u - g)    a read is turned round; the rim is handed on
namespace kiln::detail {

/// What an argument of an adjoint's text stands for. Its series run backwards in time.
struct AdjointArgument {
  enum class Role : std::uint8_t {
    // The step's own arguments; a field is as it was before the step.
    field,
    scalar,
    series,
    points,
    last_step,  ///< The number of the step that is undone first.
    zeros,      ///< A field that is never written.

    field_seed,
    series_seed,
    reduction_seed,
    /// The gradient by a field. For a state it holds the seed on entry; any other is added to.
    gradient,
    next_gradient,  ///< The field that feeds the gradient by a fed state.
    /// Series that are to be summed into the gradient by a scalar or a series.
    scalar_terms,
    series_terms,
    row_terms,  ///< A field that is to be summed into the step's row of a series' gradient.

    in_box,   ///< A series that is not 0 for those points of a set that are in the box.
    assigns,  ///< As `in_box`, but only for the last point to write each cell.

    version,  ///< A scratch field with the element of a field.
    scratch,  ///< A scratch field of the arithmetic's type.
    number,   ///< A double on the device, which one text reduces into and later ones read.
  };

  Role role;
  std::size_t slot = 0;                 ///< Of the step's symbol that it belongs to.
  std::optional<std::size_t> points{};  ///< For terms at points: the set of points.
  bool is_reduced = false;              ///< For terms: whether they sum the whole batch.
};

/// One stencil of an adjoint, and what each of its arguments must be bound to.
struct AdjointText {
  std::string text;
  StencilOptions options;
  std::map<std::string, AdjointArgument> arguments;
};

/// Writes the texts that take the gradient back through one step, in the order in which they run. A
/// reduction by `min=` or `max=` adds two before the main one. There are none if nothing in
/// `seeded` depends on anything in `by`. The states are always seeded. Throws `StencilError` at an
/// operation that has no derivative.
std::vector<AdjointText> write_adjoint(const StepFunction& step, const std::set<std::string>& by,
                                       const std::set<std::string>& seeded);

}  // namespace kiln::detail
