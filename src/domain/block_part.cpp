#include "domain/block_part.hpp"

#include "kiln/copy.hpp"
#include "stencil/gradient/views.hpp"

namespace kiln::detail {
namespace {

/// Rows of a multiple of this are read in packs, whatever their elements.
constexpr std::int64_t aligned_row = 8;

/// Pads the rows of `cells` to a multiple of `aligned_row`, at a cut side, where more cells change
/// no result.
Box with_aligned_rows(Box cells, const DomainStep& step) {
  const std::size_t axis = cells.end.size() - 1;
  const std::int64_t lack =
      (aligned_row - ((cells.end[axis] - cells.begin[axis]) % aligned_row)) % aligned_row;
  if (step.cuts.at(axis) == AxisCut::wrapped ||
      cells.end[axis] + lack <= step.domain->decomposition.shape[axis]) {
    cells.end[axis] += lack;
  } else if (cells.begin[axis] >= lack) {
    cells.begin[axis] -= lack;
  }
  return cells;
}

bool is_broadcast(const AnyArrayView& array) { return std::ranges::count(array.strides(), 0) > 0; }

}  // namespace

std::vector<PartRegion> split_block(const DomainStep& step, const Halo& halo) {
  const DomainState& domain = *step.domain;
  std::vector<PartRegion> regions{{domain.block, domain.block}};
  for (std::size_t axis = 0; axis < halo.width.size(); ++axis) {
    for (const int way : {-1, 1}) {
      Direction direction{};
      direction.at(axis) = way;
      Box& rest = regions.front().owned;
      if (is_empty(rest) ||
          !domain.decomposition.neighbour(domain.communicator.rank(), direction, halo)) {
        continue;
      }
      const std::int64_t width = std::min(halo.width[axis], rest.end[axis] - rest.begin[axis]);
      Box own = rest;
      if (way < 0) {
        own.end[axis] = rest.begin[axis] += width;
      } else {
        own.begin[axis] = rest.end[axis] -= width;
      }
      regions.push_back({with_aligned_rows(domain.decomposition.with_halo(own, halo), step), own});
    }
  }
  return regions;
}

BlockPart::BlockPart(const DomainStep& step, const PartRegion& region, bool is_interior)
    : step_{step}, region_{region}, home_{step.block}, series_{step.binding.series} {
  if (!is_interior) {
    make_fields();
  }
  for (std::size_t slot = 0; const ir::Series& series : step.program.series) {
    AnyArrayView& array = series_[slot++];
    if (ir::slot_of(step.program.reductions, series.name)) {
      array = allocate(prototype_for(type_of<double>(), array.shape()));
    } else if (series.is_written && !is_interior) {
      array = allocate(prototype_for(array.element(), array.shape()));
    }
  }
  for (const AnyArrayView& given : step.binding.points) {
    const bool is_floating = given.element().kind == TypeKind::floating;
    points_.push_back(allocate(
        prototype_for(is_floating ? type_of<double>() : type_of<std::int64_t>(), given.shape())));
  }
  BindOptions options = is_interior ? step.options : BindOptions{};
  options.box = box();
  bound_ = std::make_unique<BoundState>(*step.part_stencil, arguments(), std::move(options));
}

AnyArrayView BlockPart::allocate(const AnyArrayView& prototype) {
  const StreamRef stream = step_.domain->stream;
  const std::size_t count = room_for(prototype) / sizeof(double);
  Workspace& room = memory_.emplace_back(stream, count);
  fill(stream, DeviceSpan{room.data(), count}, 0);
  room.note_use(stream);
  return moved_to(room.data(), prototype);
}

void BlockPart::make_fields() {
  const std::map<std::size_t, AnyArrayView>& given = step_.block.arrays;
  home_ = {region_.cells, step_.block.batch_axes};
  for (const auto& [slot, array] : given) {
    if (step_.writer_of(slot).value_or(slot) == slot) {
      const AnyArrayView& like = is_broadcast(array) ? given.at(step_.binding.lead) : array;
      const Extents shape = home_.shape_over(array, region_.cells);
      home_.arrays.emplace(slot, allocate(prototype_for(array.element(), shape, like)));
    }
  }
  for (const auto& [slot, array] : given) {
    const AnyArrayView& like = home_.arrays.at(step_.writer_of(slot).value_or(slot));
    home_.arrays.try_emplace(slot, like.address(), array.element(), like.shape(), like.strides());
  }
}

std::vector<StencilArgument> BlockPart::arguments() const {
  const ir::Program& program = step_.part_stencil->program;
  std::vector<StencilArgument> all;
  const auto add_each = [&](const auto& symbols, const auto& arrays) {
    for (std::size_t slot = 0; slot < arrays.size(); ++slot) {
      all.emplace_back(symbols[slot].name, arrays.at(slot));
    }
  };
  add_each(program.fields, home_.arrays);
  add_each(program.series, series_);
  add_each(program.points, points_);
  for (std::size_t slot = 0; const double number : step_.binding.scalars) {
    const auto on_device = step_.binding.device_scalars.find(slot);
    const std::string& name = program.scalars[slot++].name;
    if (on_device != step_.binding.device_scalars.end()) {
      all.emplace_back(name, on_device->second);
    } else {
      all.emplace_back(name, number);
    }
  }
  for (std::size_t axis = 0; axis < program.rank; ++axis) {
    const PartScalars names{axis};
    const std::int64_t origin = region_.cells.begin[axis];
    for (const auto& [name, number] : {std::pair{names.origin, origin},
                                       {names.extent, step_.domain->decomposition.shape[axis]},
                                       {names.own_begin, region_.owned.begin[axis] - origin},
                                       {names.own_end, region_.owned.end[axis] - origin}}) {
      if (ir::slot_of(program.scalars, name)) {
        all.emplace_back(name, number);
      }
    }
  }
  return all;
}

Box BlockPart::box() const {
  const Margins& margins = step_.stencil->margins;
  const Box updated = step_.updated();
  Box own = updated;
  for (std::size_t axis = 0; axis < own.end.size(); ++axis) {
    const std::int64_t origin = region_.cells.begin[axis];
    const std::int64_t extent = region_.cells.end[axis] - origin;
    own.begin[axis] = std::min(
        std::max<std::int64_t>(updated.begin[axis] - origin, margins.low.at(axis)), extent);
    own.end[axis] = std::max(std::min(updated.end[axis] - origin, extent - margins.high.at(axis)),
                             own.begin[axis]);
  }
  return own;
}

Loop& BlockPart::make_loop(const Feed& feed, const LoopOptions& options) {
  loop_ = std::make_unique<Loop>(*bound_, feed, options);
  return *loop_;
}

Patch BlockPart::current() const {
  Patch patch = home_;
  if (loop_) {
    for (auto& [slot, array] : patch.arrays) {
      array = loop_->roles().is_state(slot) ? loop_->array(step_.program.fields[slot].name) : array;
    }
  }
  return patch;
}

void BlockPart::note_use(StreamRef stream) {
  for (Workspace& workspace : memory_) {
    workspace.note_use(stream);
  }
}

}  // namespace kiln::detail
