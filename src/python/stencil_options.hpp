#pragma once

#include "python/stencils.hpp"

// Reads a stencil's options from Python's values, and writes them for a pickle.
namespace kiln::bindings {

/// What each call needs to know of a stencil's names.
struct StencilNames {
  explicit StencilNames(const Stencil& stencil);

  std::vector<std::string> written;  ///< Fields, series and reductions.
  bool reduces;
};

/// The state of a kiln.Stencil: a stencil, with the options of `with_options`.
struct ConfiguredStencil {
  Stencil stencil;
  BindOptions options{};
  std::vector<BoundArray> spares{};  ///< The arrays of `options.spares`.
  KeptArrays spare_arrays{};         ///< The spares again, for ordering streams.
  std::shared_ptr<const StencilNames> names = std::make_shared<StencilNames>(stencil);
};

using PyStencil = Closable<ConfiguredStencil>;

using BoundaryObject =
    KILN_ANNOTATED("str | collections.abc.Sequence[str | kiln._values.AxisBoundary]");
using BoundariesObject = KILN_ANNOTATED(
    "collections.abc.Mapping[str, str | kiln._values.AxisBoundary | "
    "collections.abc.Sequence[str | kiln._values.AxisBoundary]]");
using BoxObject = KILN_ANNOTATED("kiln._values.Box");
using PlacementsObject = KILN_ANNOTATED("collections.abc.Mapping[str, str]");

BoxObject to_python(const Box& box);

StencilOptions to_stencil_options(nb::handle boundary, double boundary_value, nb::handle boundaries,
                                  const std::string& name, bool fast_math, bool line_info,
                                  nb::handle cache, nb::handle arithmetic);

PyStencil with_options(const PyStencil& self, const BoxObject& box, const TilingObject& tiling,
                       const PlanObject& plan, const PlacementsObject& placements,
                       const SparesObject& spares, std::optional<bool> allocate,
                       std::optional<std::int64_t> first_step);

/// The arguments of `kiln._pickles.stencil`. They leave out the cache, which is the process's own.
nb::tuple stored_stencil(const PyStencil& self);

}  // namespace kiln::bindings
