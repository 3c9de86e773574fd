#include "python/stencil_options.hpp"

#include "python/bind.hpp"
#include "python/elements.hpp"

namespace kiln::bindings {
namespace {

/// The value of an enumeration that has this name. Its values count from zero to `last`.
template <class Enum>
Enum to_enumerator(nb::handle name, std::string_view what, Enum last) {
  std::vector<std::string_view> names;
  for (int value = 0; value <= static_cast<int>(last); ++value) {
    names.push_back(to_string(static_cast<Enum>(value)));
  }
  return static_cast<Enum>(choose(name, what, names));
}

/// Converts each value of a mapping from names.
template <class Convert>
auto to_map_by_name(nb::handle mapping, std::string_view option, const Convert& to_value) {
  if (!nb::hasattr(mapping, "keys")) {
    fail("{} must be a mapping from names, but is {}", option, show(mapping));
  }
  std::map<std::string, std::invoke_result_t<Convert, std::string, nb::handle>> values;
  for (const nb::handle key : mapping.attr("keys")()) {
    const auto name = convert<std::string>(key, fmt::format("a name in {}", option));
    values.emplace(name, to_value(name, nb::object{mapping[key]}));
  }
  return values;
}

bool is_for_each_axis(nb::handle rule) {
  return nb::isinstance<nb::list>(rule) || nb::isinstance<nb::tuple>(rule);
}

AxisBoundary to_axis(nb::handle given, double value, std::string_view what) {
  const auto rule = [&](nb::handle name) { return to_enumerator(name, what, Boundary::odd); };
  if (nb::isinstance<nb::str>(given)) {
    return {.low = rule(given), .low_value = value};
  }
  require_value(given, "AxisBoundary");
  AxisBoundary axis{.low = rule(given.attr("low")), .low_value = value};
  axis.high = given.attr("high").is_none() ? axis.low : rule(given.attr("high"));
  read_option(given, "low_value", axis.low_value);
  axis.high_value = axis.low_value;
  read_option(given, "high_value", axis.high_value);
  return axis;
}

std::vector<AxisBoundary> to_axes(nb::handle given, double value, std::string_view what) {
  if (!is_for_each_axis(given)) {
    return {to_axis(given, value, what)};
  }
  std::vector<AxisBoundary> axes;
  for (const nb::handle axis : given) {
    axes.push_back(to_axis(axis, value, what));
  }
  return axes;
}

nb::object stored_name(auto enumerator) { return nb::cast(std::string{to_string(enumerator)}); }

nb::list stored_axes(const std::vector<AxisBoundary>& axes) {
  nb::list stored;
  for (const AxisBoundary& axis : axes) {
    stored.append(nb::make_tuple(stored_name(axis.low), stored_name(axis.high), axis.low_value,
                                 axis.high_value));
  }
  return stored;
}

nb::object stored_tiling(const Tiling& tiling) {
  return nb::make_tuple(to_python(tiling.cells), to_python(tiling.threads), tiling.min_blocks);
}

/// The options that version 0.1.0 lacks, as far as they are set.
nb::dict stored_additions(const StencilOptions& options, const BindOptions& bind_options) {
  nb::dict stored;
  if (!options.boundaries.empty()) {
    nb::dict boundaries;
    for (const auto& [name, axes] : options.boundaries) {
      boundaries[as_stored(name)] = stored_axes(axes);
    }
    stored["boundaries"] = boundaries;
  }
  if (const std::optional<LoopPlan>& plan = bind_options.plan) {
    stored["plan"] =
        nb::make_tuple(stored_name(plan->method), plan->depth,
                       plan->tiling == Tiling{} ? nb::none() : stored_tiling(plan->tiling));
  }
  if (!bind_options.placements.empty()) {
    nb::dict placements;
    for (const auto& [name, placement] : bind_options.placements) {
      placements[as_stored(name)] = stored_name(placement);
    }
    stored["placements"] = placements;
  }
  if (!bind_options.allocate) {
    stored["allocate"] = false;
  }
  if (bind_options.first_step != 0) {
    stored["first_step"] = bind_options.first_step;
  }
  return stored;
}

}  // namespace

StencilNames::StencilNames(const Stencil& stencil)
    : written{stencil.reductions()}, reduces{!written.empty()} {
  std::ranges::move(stencil.outputs(), std::back_inserter(written));
  std::ranges::move(stencil.output_series(), std::back_inserter(written));
}

BoxObject to_python(const Box& box) {
  return value_class("Box")(to_python(box.begin), to_python(box.end));
}

Tiling to_tiling(nb::handle tiling) {
  require_value(tiling, "Tiling");
  return {to_dim3(tiling.attr("cells"), "cells"), to_dim3(tiling.attr("threads"), "threads"),
          convert<int>(tiling.attr("min_blocks"), "min_blocks")};
}

TilingObject to_python(const Tiling& tiling) {
  return value_class("Tiling")(to_python(tiling.cells), to_python(tiling.threads),
                               tiling.min_blocks);
}

StencilOptions to_stencil_options(nb::handle boundary, double boundary_value, nb::handle boundaries,
                                  const std::string& name, bool fast_math, bool line_info,
                                  nb::handle cache, nb::handle arithmetic) {
  StencilOptions options{.name = name,
                         .boundary_value = boundary_value,
                         .fast_math = fast_math,
                         .line_info = line_info,
                         .cache = to_cache(cache)};
  if (!arithmetic.is_none()) {
    options.arithmetic = element_of(to_dtype(arithmetic));
  }
  if (is_for_each_axis(boundary)) {
    options.axes = to_axes(boundary, boundary_value, "the boundary");
  } else {
    options.boundary = to_enumerator(boundary, "the boundary", Boundary::odd);
  }
  if (!boundaries.is_none()) {
    options.boundaries =
        to_map_by_name(boundaries, "boundaries", [&](const std::string& owner, nb::handle rule) {
          return to_axes(rule, boundary_value, "the boundary of " + owner);
        });
  }
  return options;
}

PyStencil with_options(const PyStencil& self, const BoxObject& box, const TilingObject& tiling,
                       const PlanObject& plan, const PlacementsObject& placements,
                       const SparesObject& spares, std::optional<bool> allocate,
                       std::optional<std::int64_t> first_step) {
  ConfiguredStencil changed = self.get();
  BindOptions& options = changed.options;
  if (!box.is_none()) {
    require_value(box, "Box");
    options.box = {to_extents(box.attr("begin"), "the box's beginning"),
                   to_extents(box.attr("end"), "the box's end")};
  }
  if (!tiling.is_none()) {
    options.tiling = to_tiling(tiling);
  }
  if (!plan.is_none()) {
    options.plan = to_loop_plan(plan);
  }
  if (!placements.is_none()) {
    options.placements =
        to_map_by_name(placements, "placements", [](const std::string& name, nb::handle place) {
          return to_enumerator(place, "the placement of " + name, Placement::stored);
        });
  }
  if (!spares.is_none()) {
    changed.spare_arrays = {};
    changed.spares = keep_spares(spares, changed.spare_arrays);
    options.spares = views_of(changed.spares);
  }
  options.allocate = allocate.value_or(options.allocate);
  options.first_step = first_step.value_or(options.first_step);
  return PyStencil{changed};
}

nb::tuple stored_stencil(const PyStencil& self) {
  const ConfiguredStencil configured = self.get();
  if (!configured.spares.empty()) {
    fail(
        "a stencil with spares cannot be pickled, as they are this process's device memory; "
        "pickle `stencil.with_options(spares=[])`");
  }
  const StencilOptions& options = configured.stencil.options();
  nb::dict keywords;
  keywords["name"] = as_stored(options.name);
  keywords["boundary"] = stored_name(options.boundary);
  keywords["boundary_value"] = options.boundary_value;
  keywords["fast_math"] = options.fast_math;
  keywords["line_info"] = options.line_info;
  if (options.arithmetic) {
    keywords["arithmetic"] = options.arithmetic->size == 8 ? "float64" : "float32";
  }

  const std::optional<Box>& box = configured.options.box;
  const std::optional<Tiling>& tiling = configured.options.tiling;
  nb::list stored;
  stored.append(as_stored(configured.stencil.text()));
  stored.append(keywords);
  stored.append(stored_axes(options.axes));
  stored.append(box ? nb::object{nb::make_tuple(to_python(box->begin), to_python(box->end))}
                    : nb::none());
  stored.append(tiling ? stored_tiling(*tiling) : nb::none());
  // With no additions, version 0.1.0 can load the pickle too.
  if (const nb::dict additions = stored_additions(options, configured.options);
      !additions.empty()) {
    stored.append(additions);
  }
  return nb::tuple{stored};
}

}  // namespace kiln::bindings
