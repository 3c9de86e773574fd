#pragma once

#include "domain/communicator.hpp"
#include "domain/decomposition.hpp"
#include "domain/patch.hpp"
#include "kiln/domain.hpp"
#include "kiln/stream.hpp"

namespace kiln::detail {

class HaloExchange;

/// The implementation of `mpi::Domain` on one rank.
struct DomainState {
  /// Throws `ArgumentError`. The caller must check that all ranks give the same arguments.
  DomainState(std::shared_ptr<Transport> transport, const Extents& shape,
              const mpi::DomainOptions& options);

  /// Whether a halo along that axis comes through MPI.
  bool is_cut(std::size_t axis) const {
    return decomposition.blocks[axis] > 1 || loops_back.at(axis);
  }
  /// The cells of a local array, some of which may lie beyond the grid.
  Box local_cells() const;
  /// Throws `ArgumentError` if the stream is of another device, or is being captured.
  void require_stream(StreamRef given) const;
  /// Turns an option's list of axes into a flag for each axis. Throws `ArgumentError`.
  std::array<bool, 3> axis_flags(const std::vector<std::size_t>& axes,
                                 std::string_view option) const;
  /// A patch that has a local array, halo included, in slot 0. Throws `ArgumentError`.
  Patch patch_of(const AnyArrayView& local, std::size_t batch_axes, bool is_written) const;

  Communicator communicator;
  Decomposition decomposition;
  Box block = decomposition.block_of(communicator.rank());
  Extents halo;
  std::array<bool, 3> loops_back{};
  Device device;
  bool sends_device_memory;
  /// The stream of the halo exchanges. It has a high priority, as their kernels are short, and the
  /// next cycle waits for them.
  Stream stream{device, {.priority = -1}};
  /// Compiles the copies that belong to no other stencil.
  StencilState copy_stencil{"to[0] = from[0]", {}};
  /// The buffers of the user's last call of `exchange`, kept for a call with the same fingerprint.
  std::shared_ptr<HaloExchange> last_exchange{};
  Fingerprint last_fingerprint{};
};

}  // namespace kiln::detail
