#include "stencil/gradient/problem.hpp"

#include "stencil/front/bind_series.hpp"
#include "stencil/gradient/result_prototypes.hpp"
#include "stencil/gradient/views.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

const AnyArrayView* array_named(const std::vector<StencilArgument>& arguments,
                                const std::string& name) {
  const auto found = std::ranges::find(arguments, name, &StencilArgument::name);
  return found != arguments.end() ? std::get_if<AnyArrayView>(&found->value) : nullptr;
}

void sort_arguments(GradientProblem& problem, const std::vector<StencilArgument>& arguments) {
  NamedArrays arrays;
  for (const StencilArgument& argument : arguments) {
    const AnyArrayView* const array = std::get_if<AnyArrayView>(&argument.value);
    if (array != nullptr && !arrays.emplace(argument.name, *array).second) {
      fail("{}: {} is given twice", problem.program.file, argument.name);
    }
  }
  problem.prototypes = prototypes_of_results(problem.program, arrays, problem.options);
  for (const StencilArgument& argument : arguments) {
    const auto array = arrays.find(argument.name);
    if (!problem.prototypes.contains(argument.name)) {
      problem.constants.push_back(argument);
    } else if (array == arrays.end() || (ir::slot_of(problem.program.reductions, argument.name) &&
                                         !ir::slot_of(problem.program.series, argument.name))) {
      fail("{}: {} is a result, so it takes {}", problem.program.file, argument.name,
           array == arrays.end() ? "no number" : "no argument");
    } else if (array->second.address() != nullptr) {
      problem.first.insert(*array);
    }
  }
}

/// Why there is no gradient by the argument `name`. Empty if there is one.
std::string why_no_gradient_by(const GradientProblem& problem, const std::string& name) {
  const ir::Program& program = problem.program;
  const std::optional<std::size_t> field = ir::slot_of(program.fields, name);
  const std::optional<std::size_t> series = ir::slot_of(program.series, name);
  if (ir::slot_of(program.points, name)) {
    return "it holds the positions of points";
  }
  if (!field && !series && !ir::slot_of(program.scalars, name)) {
    return "it is no field, scalar or series of the text";
  }
  if (problem.is_source(name) || (series && program.series[*series].is_written)) {
    return series ? "it is a series that the steps write" : "it only feeds a state";
  }
  const AnyArrayView* const array =
      field ? &problem.binding.fields[*field] : array_named(problem.constants, name);
  return array != nullptr && ir::element_of(array->element()).is_whole()
             ? "its elements are " + to_string(array->element())
             : "";
}

void require_differentiable(const GradientProblem& problem) {
  const ir::Program& program = problem.program;
  const Binding& binding = problem.binding;
  const auto require_real = [&](const ir::Symbol& symbol, const AnyArrayView& array) {
    if (is_complex(array.element())) {
      fail_at(program.file, symbol.position, "{} is complex, but gradients are for real types",
              symbol.name);
    }
  };
  const Geometry geometry = binding.geometry();
  for (std::size_t slot = 0; slot < program.fields.size(); ++slot) {
    require_real(program.fields[slot], binding.fields[slot]);
    if (geometry.shapes[slot] != binding.grid) {
      fail_at(
          program.file, program.fields[slot].position,
          "{} has the shape {} on a grid of {}, but a gradient needs fields of one shape; pad it",
          program.fields[slot].name, to_string(geometry.shapes[slot]), to_string(binding.grid));
    }
  }
  for (std::size_t slot = 0; slot < program.series.size(); ++slot) {
    require_real(program.series[slot], binding.series[slot]);
  }
  if (std::ranges::count(program.values, ir::Op::imaginary, &ir::Value::op) > 0) {
    fail("{}: the text has imaginary numbers, but gradients are for real types", program.file);
  }
  check_reads(program, geometry);
  for (const std::string& name : problem.by) {
    if (const std::string why_not = why_no_gradient_by(problem, name); !why_not.empty()) {
      fail("{}: there is no gradient by {}, as {}", program.file, name, why_not);
    }
  }
}

std::set<std::string> seeded_results(const GradientProblem& problem) {
  std::vector<std::string> floating;
  for (const auto& [name, prototype] : problem.prototypes) {
    if (!problem.is_source(name) && !ir::element_of(prototype.element()).is_whole()) {
      floating.push_back(name);
    }
  }
  const std::vector<std::string>& names =
      problem.options.of.empty() ? floating : problem.options.of;
  for (const std::string& name : names) {
    if (std::ranges::count(floating, name) == 0) {
      fail("{}: there is no gradient of {}; the floating results are {}", problem.program.file,
           name, join(floating, ", "));
    }
  }
  return {names.begin(), names.end()};
}

StepFunction step_function(const GradientProblem& problem) {
  const Binding& binding = problem.binding;
  StepFunction step{problem.program, binding.box, binding.grid};
  std::vector<int> components;
  step.program.is_double = binding.is_double;
  for (std::size_t slot = 0; ir::Field& field : step.program.fields) {
    field.element = ir::element_of(binding.fields[slot].element());
    components.push_back(field.components > 0
                             ? static_cast<int>(binding.fields[slot].shape()[step.grid.size()])
                             : 1);
    if (problem.options.steps > 1 && problem.roles.is_state(slot)) {
      step.states.insert(slot);
    }
    ++slot;
  }
  for (std::size_t slot = 0; slot < binding.series.size(); ++slot) {
    const Extents own = problem.shape_of(problem.program.series[slot].name);
    const AnyArrayView dense =
        arranged_series(problem.program, slot, binding, prototype_for(problem.real(), own));
    if (std::ranges::any_of(std::span{dense.strides()}.first(dense.rank() - 2), std::identity{})) {
      step.batched_series.insert(slot);
    }
  }
  apply_feed(step, problem.options.feed, components);
  return step;
}

}  // namespace

GradientProblem::GradientProblem(std::shared_ptr<StencilState> of_stencil,
                                 const std::vector<StencilArgument>& arguments,
                                 GradientOptions given)
    : stencil{std::move(of_stencil)},
      options{std::move(given)},
      by{options.by.begin(), options.by.end()} {
  if (options.steps < 1) {
    fail("{}: cannot take {} steps", program.file, options.steps);
  }
  sort_arguments(*this, arguments);
  Arena nowhere;
  std::vector<StencilArgument> all = constants;
  for (const auto& [name, prototype] : prototypes) {
    all.emplace_back(name, nowhere.take(prototype));
  }
  binding =
      bind_arguments(stencil->lowered, stencil->margins,
                     stencil->options.arithmetic.value_or(Type{}).size == 8, all, options.box);
  roles = assign_roles(program, binding, options.feed, options.steps > 1);
  require_rows(program, binding, options.first_step, options.steps);
  for (const auto& [source, state] : roles.rims()) {
    const std::string& name = program.fields[source].name;
    if (first.erase(name) > 0 && roles.reads_rim_of_source) {
      fail("{}: {} is read outside the box, where it has the cells of {}; leave it out",
           program.file, name, program.fields[state].name);
    }
  }
  of = seeded_results(*this);
  if (!by.empty()) {
    require_differentiable(*this);
    step = step_function(*this);
  }
}

Extents GradientProblem::shape_of(std::size_t field) const {
  const Extents cells = joined(binding.batch, binding.grid);
  return program.fields[field].components > 0
             ? joined(cells, binding.fields[field].shape()[program.rank])
             : cells;
}

Extents GradientProblem::shape_of(const std::string& name) const {
  const AnyArrayView* const array = array_named(constants, name);
  return prototypes.contains(name) ? prototypes.at(name).shape()
         : array != nullptr        ? array->shape()
                                   : Extents{};
}

AnyArrayView GradientProblem::prototype_of(const Type& element,
                                           std::optional<std::size_t> field) const {
  const Extents shape = field ? shape_of(*field) : joined(binding.batch, binding.grid);
  for (const ir::Field& other : program.fields) {
    if (const auto like = prototypes.find(other.name);
        like != prototypes.end() && like->second.shape() == shape) {
      return prototype_for(element, shape, like->second);
    }
  }
  return prototype_for(element, shape);
}

bool GradientProblem::is_source(const std::string& name) const {
  return std::ranges::any_of(roles.chains, [&](const Roles::Chain& chain) {
    return chain.source && program.fields[*chain.source].name == name;
  });
}

}  // namespace kiln::detail
