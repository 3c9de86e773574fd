#include "stencil/gradient/adjoint_arrays.hpp"

#include <fmt/format.h>

#include "stencil/front/bind_series.hpp"

namespace kiln::detail {

AdjointArrays::AdjointArrays(const GradientProblem& problem, Arena& arena,
                             const std::vector<StencilArgument>& seeds,
                             const NamedArrays& gradients)
    : problem_{problem},
      arena_{arena},
      seeds_{seeds},
      gradients_{gradients},
      zero_{arena.take(prototype_for(type_of<double>(), {}))} {
  for (const auto& [name, gradient] : gradients) {
    const std::optional<std::size_t> field = ir::slot_of(program_.fields, name);
    if (!field || gradient.shape() != problem.shape_of(*field)) {
      sums_.emplace(name,
                    arena.take(prototype_for(problem.real(), gradient.shape()), gradients, name));
    }
  }
}

std::vector<StencilArgument> AdjointArrays::arguments_of(const AdjointText& text) {
  std::vector<StencilArgument> arguments;
  for (const auto& [name, argument] : text.arguments) {
    if (!made_.contains(name)) {
      made_.emplace(name, std::pair{argument, make(argument)});
    }
    arguments.emplace_back(name, 0).value = made_.at(name).second;
  }
  return arguments;
}

Feed AdjointArrays::feed() const {
  Feed pairs;
  for (const auto& [name, made] : made_) {
    for (const auto& [other, next] : made_) {
      if (made.first.role == Role::gradient && next.first.role == Role::next_gradient &&
          made.first.slot == next.first.slot) {
        pairs.emplace(name, other);
      }
    }
  }
  return pairs;
}

const AnyArrayView& AdjointArrays::array(const std::string& name) const {
  return std::get<AnyArrayView>(made_.at(name).second);
}

auto AdjointArrays::seed_of(const std::string& name) const -> const Value* {
  const auto found = std::ranges::find(seeds_, name, &StencilArgument::name);
  return found != seeds_.end() ? &found->value : nullptr;
}

AnyArrayView AdjointArrays::first_of(std::size_t field) const {
  const std::string& name = program_.fields[field].name;
  const auto constant = std::ranges::find(problem_.constants, name, &StencilArgument::name);
  return broadcast_to(constant != problem_.constants.end() ? std::get<AnyArrayView>(constant->value)
                      : problem_.first.contains(name)
                          ? problem_.first.at(name)
                          : AnyArrayView{zero_.address(), binding_.fields[field].element(), {}},
                      problem_.shape_of(field));
}

AnyArrayView AdjointArrays::backwards(std::size_t series, const AnyArrayView& array) const {
  const AnyArrayView rows = arranged_series(program_, series, binding_, array);
  const GradientOptions& options = problem_.options;
  return slice_of(broadcast_to(rows, joined(binding_.batch, last_axes(rows, 2).shape())),
                  binding_.batch.size(), options.first_step + options.steps - 1, options.steps, -1);
}

AnyArrayView AdjointArrays::take_row(const Type& element, std::int64_t rows,
                                     std::optional<std::size_t> points) {
  const std::int64_t width = points ? length_of(binding_.points[*points]) : 1;
  return arena_.take(prototype_for(element, joined(binding_.batch, {rows, width})));
}

AnyArrayView AdjointArrays::numbers_of(std::size_t points) {
  if (!numbers_.contains(points)) {
    numbers_.emplace(points, take_row(type_of<std::int32_t>(), 1, points));
  }
  return numbers_.at(points);
}

auto AdjointArrays::make(const AdjointArgument& argument) -> Value {
  const std::size_t slot = argument.slot;
  const std::int64_t steps = problem_.options.steps;
  const auto constant = [&](const ir::Symbol& symbol) {
    return std::ranges::find(problem_.constants, symbol.name, &StencilArgument::name)->value;
  };
  const auto for_all_steps = [&](const AnyArrayView& row) {
    return slice_of(row, binding_.batch.size(), 0, steps, 0);
  };
  switch (argument.role) {
    case Role::field:
      return problem_.step.states.contains(slot)
                 ? record_
                       .emplace(slot,
                                arena_.take(problem_.prototypes.at(program_.fields[slot].name)))
                       .first->second
                 : first_of(slot);
    case Role::scalar: return constant(program_.scalars[slot]);
    case Role::series:
      return backwards(slot, std::get<AnyArrayView>(constant(program_.series[slot])));
    case Role::points: return binding_.points[slot];
    case Role::last_step: return static_cast<double>(problem_.options.first_step + steps - 1);
    case Role::zeros:
      return broadcast_to({zero_.address(), problem_.real(), {}},
                          joined(binding_.batch, binding_.grid));
    case Role::field_seed: return *seed_of(program_.fields[slot].name);
    case Role::series_seed:
      return backwards(slot, std::get<AnyArrayView>(*seed_of(program_.series[slot].name)));
    case Role::reduction_seed: return *seed_of(program_.reductions[slot].name);
    case Role::gradient:
      return arena_.take(problem_.prototype_of(problem_.real(), slot), gradients_,
                         program_.fields[slot].name);
    case Role::next_gradient: return arena_.take(problem_.prototype_of(problem_.real(), slot));
    case Role::scalar_terms:
    case Role::series_terms:
      return argument.is_reduced ? arena_.take(prototype_for(problem_.real(), {steps, 1}))
                                 : take_row(problem_.real(), steps, argument.points);
    case Role::in_box: return for_all_steps(numbers_of(slot));
    case Role::assigns:
      numbers_of(slot);
      owners_ = owners_ ? *owners_ : arena_.take(problem_.prototype_of(type_of<std::int32_t>()));
      return for_all_steps(take_row(type_of<std::int32_t>(), 1, slot));
    case Role::version: return arena_.take(problem_.prototype_of(binding_.fields[slot].element()));
    case Role::number: return arena_.take(prototype_for(type_of<double>(), {}));
    default: return arena_.take(problem_.prototype_of(problem_.real()));
  }
}

void AdjointArrays::number_points(const ArrayWork& work, std::size_t points) const {
  std::string text = "number[0] = (index(0) + 1)";
  std::vector<StencilArgument> arguments{
      {"number", numbers_.at(points)},
      {"at", repeated(binding_.points[points], binding_.batch.size(), 1)}};
  for (std::size_t axis = 0; axis < program_.rank; ++axis) {
    text += fmt::format(" * (at[0]({0}) >= first{0} && at[0]({0}) <= last{0})", axis);
    arguments.emplace_back(fmt::format("first{}", axis), binding_.box.begin[axis]);
    arguments.emplace_back(fmt::format("last{}", axis), binding_.box.end[axis] - 1);
  }
  work.run(text, std::move(arguments), {.arithmetic = type_of<double>()});
}

void AdjointArrays::mark_last_writers(const ArrayWork& work, std::size_t points,
                                      const AnyArrayView& mask) const {
  work.run(fmt::format("here = owner[{}]\nowner[at] = number[step()]\n"
                       "assigns[step()] = number[step()] != 0 && owner[at] == number[step()]",
                       fmt::join(std::vector<int>(program_.rank), ",")),
           {{"owner", owners_.value_or(mask)},
            {"at", binding_.points[points]},
            {"number", numbers_.at(points)},
            {"assigns", slice_of(mask, binding_.batch.size(), 0, 1)}},
           {}, binding_.box);
}

void AdjointArrays::start(const ArrayWork& work) const {
  work.clear(zero_);
  for (const auto& [name, gradient] : gradients_) {
    work.clear(sums_.contains(name) ? sums_.at(name) : gradient);
  }
  for (const auto& [points, numbers] : numbers_) {
    number_points(work, points);
  }
  for (const auto& [name, made] : made_) {
    const AdjointArgument& argument = made.first;
    const Role role = argument.role;
    const Value* const seed = role == Role::gradient && problem_.step.states.contains(argument.slot)
                                  ? seed_of(name_of(argument))
                                  : nullptr;
    if (seed != nullptr) {
      work.assign(std::get<AnyArrayView>(*seed), array(name));
    } else if (role == Role::gradient || role == Role::scalar_terms || role == Role::series_terms) {
      work.clear(array(name));
    } else if (role == Role::assigns) {
      mark_last_writers(work, argument.slot, array(name));
    }
  }
}

const std::string& AdjointArrays::name_of(const AdjointArgument& part) const {
  return part.role == Role::gradient       ? program_.fields[part.slot].name
         : part.role == Role::scalar_terms ? program_.scalars[part.slot].name
                                           : program_.series[part.slot].name;
}

void AdjointArrays::add_up_rows(const ArrayWork& work, const AdjointText& text,
                                std::int64_t step) const {
  for (const auto& [name, argument] : text.arguments) {
    if (argument.role == Role::row_terms) {
      const std::size_t axis = binding_.batch.size();
      const AnyArrayView row =
          slice_of(backwards(argument.slot, sums_.at(name_of(argument))), axis, step, 1);
      const Extents strides =
          joined(std::span{row.strides()}.first(axis), std::vector<std::int64_t>(program_.rank));
      work.add_up(array(name), {row.address(), row.element(), array(name).shape(), strides});
    }
  }
}

void AdjointArrays::finish(const ArrayWork& work, const AdjointArgument& part,
                           const AnyArrayView& terms) const {
  const std::string& name = name_of(part);
  if (!sums_.contains(name)) {
    if (gradients_.contains(name)) {
      work.assign(terms, gradients_.at(name));
    }
    return;
  }
  const AnyArrayView& sum = sums_.at(name);
  const AnyArrayView to = part.role == Role::gradient ? sum
                          : part.role == Role::scalar_terms
                              ? last_axes(sum, 0)
                              : last_axes(backwards(part.slot, sum), terms.rank());
  work.add_up(terms, broadcast_to(to, terms.shape()));
}

void AdjointArrays::finish(const ArrayWork& work) const {
  for (const auto& [name, made] : made_) {
    const Role role = made.first.role;
    if (role == Role::gradient || role == Role::scalar_terms || role == Role::series_terms) {
      finish(work, made.first, array(name));
    }
  }
  for (const auto& [name, sum] : sums_) {
    work.assign(sum, gradients_.at(name));
  }
}

}  // namespace kiln::detail
