#include "domain/domain_state.hpp"

#include "runtime/overlap.hpp"

namespace kiln::detail {

DomainState::DomainState(std::shared_ptr<Transport> transport, const Extents& shape,
                         const mpi::DomainOptions& options)
    : communicator{std::move(transport)},
      decomposition{shape, options.blocks, communicator.size()},
      halo{options.halo.empty() ? zeros(shape.size()) : options.halo},
      loops_back{axis_flags(options.loopback, "the loopback")},
      device{options.device
                 ? *options.device
                 : Device{communicator.transport().rank_in_node % std::max(Device::count(), 1)}},
      sends_device_memory{
          options.sends_device_memory.value_or(communicator.transport().takes_device_memory)} {
  if (halo.size() != shape.size() || std::ranges::min(halo) < 0) {
    fail("the halo is {}, but must be a count of cells for each of the {} axes", to_string(halo),
         shape.size());
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (const std::int64_t least = decomposition.block_extents(axis).first; least < halo[axis]) {
      fail(
          "the grid {} is too small for {} blocks: along axis {} one has {} cells, but the halo {}",
          to_string(shape), to_string(decomposition.blocks), axis, least, halo[axis]);
    }
  }
}

Box DomainState::local_cells() const {
  return decomposition.with_halo(block, {halo, {true, true, true}});
}

void DomainState::require_stream(StreamRef given) const {
  if (given.device() != device) {
    fail("the stream is of device {}, but this rank of the domain has device {}",
         given.device().id(), device.id());
  }
  if (given.is_capturing()) {
    fail("a domain waits for its stream, so it cannot be captured");
  }
}

std::array<bool, 3> DomainState::axis_flags(const std::vector<std::size_t>& axes,
                                            std::string_view option) const {
  std::array<bool, 3> flags{};
  for (const std::size_t axis : axes) {
    if (axis >= decomposition.shape.size()) {
      fail("{} names axis {}, but the grid has {}", option, axis, decomposition.shape.size());
    }
    flags.at(axis) = true;
  }
  return flags;
}

Patch DomainState::patch_of(const AnyArrayView& local, std::size_t batch_axes,
                            bool is_written) const {
  Patch patch{local_cells(), batch_axes, {{0, local}}};
  if (batch_axes > local.rank() || local.rank() - batch_axes < halo.size() ||
      patch.shape_over(local, patch.cells) != local.shape()) {
    fail("a local array has the shape {}, but needs {} from axis {} on", to_string(local.shape()),
         to_string(extents_of(patch.cells)), batch_axes);
  }
  if (is_written && (local.is_read_only() || may_overlap_itself(local))) {
    fail("a local array is written, but is read-only, or its cells share elements");
  }
  return patch;
}

}  // namespace kiln::detail
