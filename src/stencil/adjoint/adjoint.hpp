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
    /// The gradient by a field. That by a state is its seed on entry; any other is added to.
    gradient,
    next_gradient,  ///< What feeds that by a state which is fed.
    /// Series that are to be summed into the gradient by a scalar or a series.
    scalar_terms,
    series_terms,
    row_terms,  ///< A field that is to be summed into the step's row of a series' gradient.

    in_box,   ///< A series that is not 0 for those points of a set that are in the box.
    assigns,  ///< The same for those that have the last word on their cell.

    version,  ///< A scratch field with the element of a field.
    scratch,  ///< One of the arithmetic's type.
    number,   ///< A double on the device, which one text reduces into and later ones read.
  };

  Role role;
  std::size_t slot = 0;                 ///< Of what it is, or is made from.
  std::optional<std::size_t> points{};  ///< Of terms: the set for whose points they are.
  bool is_reduced = false;              ///< Of terms: whether they are sums over the whole batch.
};

struct AdjointText {
  std::string text;
  StencilOptions options;
  std::map<std::string, AdjointArgument> arguments;
};

/// The texts that undo one step, in order. There are none if nothing in `seeded` depends on
/// anything in `by`, and some come first for a reduction by `min=` or `max=`. The states are always
/// seeded. Throws `StencilError` at an operation that has no derivative.
std::vector<AdjointText> write_adjoint(const StepFunction& step, const std::set<std::string>& by,
                                       const std::set<std::string>& seeded);

}  // namespace kiln::detail
