#pragma once

#include "kiln/gradient.hpp"
#include "stencil/adjoint/step_function.hpp"
#include "stencil/run/stencil_state.hpp"
#include "stencil/schedule/roles.hpp"

namespace kiln::detail {

/// What a `Gradient` was asked for, checked and completed.
struct GradientProblem {
  /// Throws `ArgumentError`.
  GradientProblem(std::shared_ptr<StencilState> of_stencil,
                  const std::vector<StencilArgument>& arguments, GradientOptions given);

  /// The batch's axes and the grid's, and then that of the field's components if it has one.
  Extents shape_of(std::size_t field) const;
  /// A prototype for a new array of the field's shape, or of the grid's.
  AnyArrayView prototype_of(const Type& element, std::optional<std::size_t> field = {}) const;
  /// The shape of the argument `name`. That of a number has no axes.
  Extents shape_of(const std::string& name) const;
  /// Whether `name` is a field that only feeds a state.
  bool is_source(const std::string& name) const;
  Type real() const { return binding.is_double ? type_of<double>() : type_of<float>(); }

  std::shared_ptr<StencilState> stencil;
  const ir::Program& program = stencil->program;
  GradientOptions options;
  std::vector<StencilArgument> constants;  ///< The arguments that no step changes.
  NamedArrays prototypes;                  ///< Of all that steps write, and of the states.
  NamedArrays first;                       ///< Their initial values, where given.
  Binding binding;                         ///< To the constants and the prototypes.
  Roles roles;
  /// The names of the arguments to differentiate by, and of the results that may have seeds.
  std::set<std::string> by;
  std::set<std::string> of;
  StepFunction step;  ///< Unless `by` is empty.
};

}  // namespace kiln::detail
