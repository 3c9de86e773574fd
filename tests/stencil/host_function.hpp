#pragma once

#include <fmt/format.h>

#include <map>
#include <numeric>

#include "stencil/front/lower.hpp"
#include "stencil/ir/interpreter.hpp"
#include "stencil/sweep.hpp"
#include "stencil/transform/assign_types.hpp"
#include "stencil/transform/regions.hpp"

namespace kiln::test {

using Shape = std::vector<std::int64_t>;
using Numbers = std::vector<long double>;
using NamedNumbers = std::map<std::string, Numbers>;

inline std::size_t count_of(const Shape& shape) {
  return static_cast<std::size_t>(std::reduce(shape.begin(), shape.end(), 1L, std::multiplies{}));
}

/// Some steps of a text as the interpreter takes them, in double. Its differences judge gradients.
struct HostFunction {
  struct Argument {
    Type element;
    /// With all the batch's axes, and then: the grid's and one for components; steps and points; or
    /// points and coordinates. Those of 1 broadcast. A scalar has none.
    Shape shape;
  };

  std::string text;
  Shape grid;
  StencilOptions options{};
  GradientOptions loop{};
  Shape batch{};
  std::map<std::string, Argument> arguments{};
  NamedNumbers values{};  ///< In C order.

  void add(const std::string& name, const Type& element, const Shape& shape, auto next) {
    arguments[name] = {element, shape};
    values[name].resize(count_of(shape));
    std::ranges::generate(values[name], next);
  }

  detail::ir::Program program() const { return detail::lower_text(text, options).program; }

  std::string description() const {
    std::string all = fmt::format("{}\non {} from {} to {}", text, to_string(Extents{grid}),
                                  to_string(box().begin), to_string(box().end));
    std::map rules = options.boundaries;
    rules.emplace("the text", options.axes.empty() ? std::vector{AxisBoundary{options.boundary}}
                                                   : options.axes);
    for (const auto& [name, axes] : rules) {
      all += "; " + name;
      for (const AxisBoundary& axis : axes) {
        all += fmt::format(" {}|{}", to_string(axis.low), to_string(axis.high));
      }
    }
    return all;
  }

  Box box() const {
    const detail::Margins margins = detail::ghost_margins(program());
    Box box{grid, grid};
    for (std::size_t axis = 0; axis < grid.size(); ++axis) {
      box.begin[axis] = margins.low.at(axis);
      box.end[axis] = std::max(grid[axis] - margins.high.at(axis), box.begin[axis]);
    }
    return loop.box.value_or(box);
  }

  /// Every field and series after the steps, and the reductions.
  NamedNumbers operator()(const NamedNumbers& given) const {
    const detail::ir::Program typed = with_types();
    NamedNumbers results = given;
    for_each_cell({Shape(batch.size()), batch},
                  [&](const Extents& item) { take_steps(typed, given, item, results); });
    return results;
  }

  /// The derivative of the sum of the results times `seeds`, as the argument `name` goes along
  /// `direction`. What is NaN is left out.
  long double slope(const NamedNumbers& seeds, const std::string& name,
                    const Numbers& direction) const {
    constexpr long double step = 1e-6;
    std::array<NamedNumbers, 2> ends{values, values};
    for (std::size_t at = 0; at < direction.size(); ++at) {
      ends[0].at(name)[at] -= step * direction[at];
      ends[1].at(name)[at] += step * direction[at];
    }
    ends = {(*this)(ends[0]), (*this)(ends[1])};
    long double total = 0;
    for (const auto& [result, seed] : seeds) {
      for (std::size_t at = 0; at < seed.size(); ++at) {
        const long double change = ends[1].at(result)[at] - ends[0].at(result)[at];
        total += std::isnan(change) ? 0 : seed[at] * change;
      }
    }
    return total / (2 * step);
  }

  /// Expects the gradient by `name` to give the slope along a random direction.
  void expect_gradient(const NamedNumbers& seeds, const std::string& name, const Numbers& gradient,
                       double tolerance) const {
    std::mt19937 random{5};
    Numbers direction(gradient.size());
    std::ranges::generate(direction,
                          [&] { return std::uniform_real_distribution{-1.0, 1.0}(random); });
    const long double size =
        std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 1e-3L));
    EXPECT_NEAR(static_cast<double>(
                    std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0L)),
                static_cast<double>(slope(seeds, name, direction)),
                tolerance * static_cast<double>(size))
        << "by " << name;
  }

 private:
  using HostField = detail::ir::HostField;

  detail::ir::Program with_types() const {
    const detail::ir::Program plain = program();
    const auto elements_of = [&](const auto& symbols) {
      std::vector<Type> elements;
      for (const detail::ir::Symbol& symbol : symbols) {
        const Type& own = arguments.at(symbol.name).element;
        elements.push_back(own.kind == TypeKind::floating ? type_of<double>() : own);
      }
      return elements;
    };
    detail::Elements elements;
    elements.fields = elements_of(plain.fields);
    elements.series = elements_of(plain.series);
    elements.points = elements_of(plain.points);
    return detail::assign_types(plain, elements, true);
  }

  /// The places of one grid's part of an argument, which is stretched to `own`.
  std::vector<std::size_t> places_of(const std::string& name, const Extents& item,
                                     const Extents& own) const {
    const Shape& shape = arguments.at(name).shape;
    std::vector<std::size_t> places;
    for_each_cell({Shape(own.size()), own}, [&](const Extents& cell) {
      std::int64_t place = 0;
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const std::int64_t index = axis < batch.size() ? item[axis] : cell[axis - batch.size()];
        place = (place * shape[axis]) + (shape[axis] > 1 ? index : 0);
      }
      places.push_back(static_cast<std::size_t>(place));
    });
    return places;
  }

  std::vector<HostField> parts_of(const auto& symbols, const NamedNumbers& given,
                                  const Extents& item, bool are_fields) const {
    std::vector<HostField> parts;
    for (const detail::ir::Symbol& symbol : symbols) {
      const Shape& shape = arguments.at(symbol.name).shape;
      Shape own(shape.begin() + std::ssize(batch), shape.end());
      std::copy_n(grid.begin(), are_fields ? grid.size() : 0, own.begin());
      HostField& part = parts.emplace_back(HostField{own, {}});
      for (const std::size_t place : places_of(symbol.name, item, own)) {
        part.cells.push_back(given.at(symbol.name)[place]);
      }
    }
    return parts;
  }

  void feed(const detail::ir::Program& typed, std::vector<HostField>& fields,
            const Box& within) const {
    const std::vector<HostField> before = fields;
    for (const auto& [state, value] : loop.feed) {
      HostField& to = fields[detail::ir::slot_of(typed.fields, state).value_or(0)];
      const HostField& from = before[detail::ir::slot_of(typed.fields, value).value_or(0)];
      std::size_t at = 0;
      for_each_cell({Shape(to.shape.size()), to.shape}, [&](const Extents& cell) {
        bool is_inside = true;
        for (std::size_t axis = 0; axis < grid.size(); ++axis) {
          is_inside =
              is_inside && cell[axis] >= within.begin[axis] && cell[axis] < within.end[axis];
        }
        to.cells[at] = is_inside ? from.cells[at] : to.cells[at];
        ++at;
      });
    }
  }

  static long double combined(detail::ir::Op op, long double first, long double second) {
    const std::array pair{first, second};
    return detail::ir::operation(op).apply(pair.data());
  }

  void take_steps(const detail::ir::Program& typed, const NamedNumbers& given, const Extents& item,
                  NamedNumbers& results) const {
    std::vector<HostField> fields = parts_of(typed.fields, given, item, true);
    detail::ir::HostTime time{loop.first_step, parts_of(typed.series, given, item, false),
                              parts_of(typed.points, given, item, false)};
    std::vector<double> scalars;
    scalars.reserve(typed.scalars.size());
    for (const detail::ir::Scalar& scalar : typed.scalars) {
      scalars.push_back(static_cast<double>(given.at(scalar.name)[0]));
    }
    const Box within = box();
    std::vector<double> totals;
    for (; time.step < loop.first_step + loop.steps; ++time.step) {
      for (const auto& [state, value] : loop.feed) {
        if (!loop.feed.contains(value)) {  // For the cells outside the box.
          fields[detail::ir::slot_of(typed.fields, value).value_or(0)] =
              fields[detail::ir::slot_of(typed.fields, state).value_or(0)];
        }
      }
      totals = detail::ir::interpret(typed, fields, scalars, within, grid, time);
      feed(typed, fields, within);
    }
    const bool is_first = std::ranges::count(item, 0) == std::ssize(item);
    const auto keep = [&](const std::string& name, const HostField& part) {
      const auto reduction = detail::ir::slot_of(typed.reductions, name);
      for (std::size_t at = 0; const std::size_t place : places_of(name, item, part.shape)) {
        const auto row = static_cast<std::int64_t>(at);
        const bool adds = reduction && !is_first && row >= loop.first_step && row < time.step;
        long double& result = results.at(name)[place];
        result = adds ? combined(typed.reductions[*reduction].op, result, part.cells[at])
                      : part.cells[at];
        ++at;
      }
    };
    for (std::size_t slot = 0; slot < fields.size(); ++slot) {
      keep(typed.fields[slot].name, fields[slot]);
    }
    for (std::size_t slot = 0; slot < time.series.size(); ++slot) {
      keep(typed.series[slot].name, time.series[slot]);
    }
    for (std::size_t slot = 0; const detail::ir::Reduction& reduction : typed.reductions) {
      if (!reduction.series) {
        Numbers& total = results[reduction.name];
        total = {is_first ? totals[slot] : combined(reduction.op, total[0], totals[slot])};
      }
      ++slot;
    }
  }
};

/// Any rule on each side of each axis.
inline std::vector<AxisBoundary> random_rules(std::mt19937& random, std::size_t rank) {
  const bool is_mixed = random() % 3 > 0;
  const auto common = static_cast<Boundary>(random() % 7);
  const auto side = [&] { return is_mixed ? static_cast<Boundary>(random() % 7) : common; };
  std::vector<AxisBoundary> axes(rank);
  std::ranges::generate(axes, [&] { return AxisBoundary{side(), side(), 0.25, -0.5}; });
  return axes;
}

}  // namespace kiln::test
