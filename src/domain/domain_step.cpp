#include "domain/domain_step.hpp"

#include <fmt/format.h>

#include "stencil/front/broadcast.hpp"
#include "stencil/gradient/views.hpp"

namespace kiln::detail {
namespace {

std::string describe(const std::vector<AxisBoundary>& axes) {
  std::string text;
  for (const AxisBoundary& axis : axes) {
    text += fmt::format("({} {}, {} {})", to_string(axis.low), axis.low_value, to_string(axis.high),
                        axis.high_value);
  }
  return text;
}

std::string describe(const AnyArrayView& array) {
  return to_string(array.shape()) + " " + to_string(array.element());
}

}  // namespace

Fingerprint fingerprint_of(const Stencil& stencil, const BindOptions& options) {
  const StencilOptions& own = stencil.options();
  Fingerprint fingerprint{
      {"the text", stencil.text()},
      {"the boundary", own.axes.empty()
                           ? fmt::format("{} {}", to_string(own.boundary), own.boundary_value)
                           : describe(own.axes)},
      {"the arithmetic", own.arithmetic ? to_string(*own.arithmetic) : "the usual"},
      {"fast_math", fmt::to_string(own.fast_math)},
      {"the box", options.box ? to_string(options.box->begin) + " to " + to_string(options.box->end)
                              : "none"}};
  for (const auto& [name, axes] : own.boundaries) {
    fingerprint.emplace_back("the boundaries", name + " " + describe(axes));
  }
  return fingerprint;
}

DomainStep::DomainStep(std::shared_ptr<DomainState> on, std::shared_ptr<StencilState> of,
                       const std::vector<StencilArgument>& arguments, BindOptions given_options)
    : domain{std::move(on)},
      stencil{std::move(of)},
      options{std::move(given_options)},
      reach{zeros(program.rank)} {
  if (program.rank != domain->decomposition.shape.size()) {
    fail("{} has {} axes, but the domain has the shape {}", program.file, program.rank,
         to_string(domain->decomposition.shape));
  }
  take_arguments(arguments);
  choose_box();
  for (std::size_t axis = 0; axis < program.rank; ++axis) {
    if (domain->is_cut(axis)) {
      cut_axis(axis);
    }
  }
  part_stencil = &stencil->cut(cuts);
}

void DomainStep::take_arguments(std::vector<StencilArgument> arguments) {
  for (StencilArgument& argument : arguments) {
    auto* const array = std::get_if<AnyArrayView>(&argument.value);
    if (const auto slot = ir::slot_of(program.fields, argument.name); slot && array != nullptr) {
      *array = without_halo(program.fields[*slot], *array);
    }
  }
  binding = bind_arguments(stencil->lowered, stencil->margins, false, arguments, std::nullopt);
  block = {domain->block, binding.batch.size()};
  const Extents cells = joined(binding.batch, extents_of(block.cells));
  for (std::size_t slot = 0; const ir::Field& field : program.fields) {
    const auto& array = std::get<AnyArrayView>(
        std::ranges::find(arguments, field.name, &StencilArgument::name)->value);
    const Extents components = last_axes(array, field.components > 0 ? 1 : 0).shape();
    block.arrays.emplace(slot++, broadcast_to(array, joined(cells, components)));
  }
  strip_halos(options.spares);
}

void DomainStep::strip_halos(std::vector<AnyArrayView>& spares) const {
  ir::Field like = program.fields[binding.lead];
  like.name = "a spare";
  for (AnyArrayView& spare : spares) {
    spare = without_halo(like, spare);
  }
}

std::optional<std::size_t> DomainStep::writer_of(std::size_t field) const {
  for (const auto& [slot, array] : block.arrays) {
    if (!program.fields[slot].written.empty() && is_same_array(array, block.arrays.at(field))) {
      return slot;
    }
  }
  return std::nullopt;
}

AnyArrayView DomainStep::without_halo(const ir::Field& field, const AnyArrayView& array) const {
  const Extents wanted = extents_of(domain->local_cells());
  const std::size_t after = program.rank + (field.components > 0 ? 1 : 0);
  AnyArrayView own = array;
  for (std::size_t axis = after > array.rank() ? after - array.rank() : 0; axis < program.rank;
       ++axis) {
    const std::size_t place = array.rank() + axis - after;
    const std::int64_t halo = domain->halo[axis];
    if (array.shape()[place] == wanted[axis]) {
      own = slice_of(own, place, halo, wanted[axis] - (2 * halo));
    } else if (array.shape()[place] != 1 || !field.written.empty()) {
      fail_at(program.file, field.position, "{} has the shape {}, but this rank's arrays have {}",
              field.name, to_string(array.shape()), to_string(wanted));
    }
  }
  return own;
}

void DomainStep::choose_box() {
  const Extents& shape = domain->decomposition.shape;
  box = {shape, shape};
  for (std::size_t axis = 0; axis < program.rank; ++axis) {
    box.begin[axis] = stencil->margins.low.at(axis);
    box.end[axis] = std::max(shape[axis] - stencil->margins.high.at(axis), box.begin[axis]);
  }
  if (const std::optional<Box>& asked = options.box) {
    if (asked->begin.size() != program.rank || asked->end.size() != program.rank ||
        overlap(*asked, box) != *asked) {
      fail("{}: the box from {} to {} must lie within that from {} to {}", program.file,
           to_string(asked->begin), to_string(asked->end), to_string(box.begin),
           to_string(box.end));
    }
    box = *asked;
  }
}

void DomainStep::cut_axis(std::size_t axis) {
  const Decomposition& decomposition = domain->decomposition;
  const std::set<Boundary> rules = rules_met(program, axis);
  const bool wraps = rules.contains(Boundary::wrap);
  if (wraps &&
      (rules.size() > 1 || box.begin[axis] > 0 || box.end[axis] < decomposition.shape[axis])) {
    fail("{}: axis {} wraps, but {}, so it cannot be cut; give it one block", program.file, axis,
         rules.size() > 1 ? "not for all names or on both sides" : "the box is only a part of it");
  }
  if (!wraps && decomposition.blocks[axis] == 1) {
    return;
  }
  std::vector<bool> are_floating;
  are_floating.reserve(binding.points.size());
  for (const AnyArrayView& points : binding.points) {
    are_floating.push_back(points.element().kind == TypeKind::floating);
  }
  cuts.at(axis) = wraps ? AxisCut::wrapped : AxisCut::open;
  reach[axis] = reach_of_step(program, stencil->margins, axis, are_floating);
  if (decomposition.blocks[axis] == 1 && max_halo_along(axis) == 0) {
    fail("{} writes at points, so axis {} cannot be a loopback", program.file, axis);
  }
  if (max_halo_along(axis) < reach[axis]) {
    fail(
        "{}: the grid {} is too small for {} blocks: along axis {} a step needs a halo of {} "
        "cells, but there is room for {}; ask for fewer blocks along it",
        program.file, to_string(decomposition.shape), to_string(decomposition.blocks), axis,
        reach[axis], max_halo_along(axis));
  }
}

std::int64_t DomainStep::max_halo_along(std::size_t axis) const {
  const auto [least, most] = domain->decomposition.block_extents(axis);
  // A point that is written must not come twice in a block and its halo.
  return cuts.at(axis) == AxisCut::wrapped &&
                 std::ranges::any_of(program.values, &ir::Value::is_scatter)
             ? std::min(least, (domain->decomposition.shape[axis] - most) / 2)
             : least;
}

Fingerprint DomainStep::fingerprint_of_arrays() const {
  Fingerprint fingerprint;
  const Box grid{zeros(program.rank), domain->decomposition.shape};
  for (const auto& [slot, array] : block.arrays) {
    const std::size_t writer = writer_of(slot).value_or(slot);
    fingerprint.emplace_back("the field " + program.fields[slot].name,
                             describe({nullptr, array.element(), block.shape_over(array, grid)}) +
                                 (writer != slot ? ", in " + program.fields[writer].name : ""));
  }
  for (std::size_t slot = 0; const AnyArrayView& series : binding.series) {
    fingerprint.emplace_back("the series " + program.series[slot++].name, describe(series));
  }
  for (std::size_t slot = 0; const AnyArrayView& points : binding.points) {
    fingerprint.emplace_back("the points " + program.points[slot++].name, describe(points));
  }
  return fingerprint;
}

Halo DomainStep::halo_for(std::int64_t steps) const {
  Halo halo{reach};
  for (std::size_t axis = 0; axis < program.rank; ++axis) {
    halo.width[axis] *= steps;
    halo.wraps.at(axis) = cuts.at(axis) == AxisCut::wrapped;
  }
  return halo;
}

std::optional<std::int64_t> DomainStep::max_depth() const {
  std::optional<std::int64_t> depth;
  for (std::size_t axis = 0; axis < program.rank; ++axis) {
    if (reach[axis] > 0) {
      const std::int64_t own = max_halo_along(axis) / reach[axis];
      depth = std::min(depth.value_or(own), own);
    }
  }
  return depth;
}

Box DomainStep::updated() const {
  Box cells = box;
  for (std::size_t axis = 0; axis < program.rank; ++axis) {
    if (cuts.at(axis) == AxisCut::wrapped) {
      cells.begin[axis] = -2 * box.end[axis];
      cells.end[axis] = 3 * box.end[axis];
    }
  }
  return cells;
}

}  // namespace kiln::detail
