#pragma once

#include "domain/decomposition.hpp"
#include "domain/patch.hpp"
#include "domain/team.hpp"
#include "kiln/domain.hpp"
#include "kiln/stream.hpp"

namespace kiln::detail {

class HaloExchange;

/// All of a `Domain`.
struct DomainState {
  /// Throws `ArgumentError`. The caller has the ranks agree on it.
  DomainState(std::shared_ptr<Transport> transport, const Extents& shape,
              const mpi::DomainOptions& options);

  /// Whether a halo along that axis comes through MPI.
  bool is_cut(std::size_t axis) const { return cut.blocks[axis] > 1 || loops_back.at(axis); }
  /// The cells of a local array, some of which may lie beyond the grid.
  Box local_cells() const;
  /// Throws `ArgumentError` unless it is of `device`, and is not being captured.
  void require_stream(StreamRef given) const;
  /// By axis, whether an option names it. Throws `ArgumentError`, as does the next.
  std::array<bool, 3> marked(const std::vector<std::size_t>& axes, std::string_view option) const;
  /// A local array with its halo, in slot 0.
  Patch patch_of(const AnyArrayView& local, std::size_t batch_rank, bool is_written) const;

  Team team;
  Decomposition cut;
  Box block = cut.block_of(team.rank());
  Extents halo;
  std::array<bool, 3> loops_back{};
  Device device;
  bool sends_device_memory;
  /// That of the halos. It is urgent, as their kernels are short, and the next cycle waits for
  /// them.
  Stream stream{device, {.priority = -1}};
  /// Compiles the copies that belong to no other stencil.
  StencilState assignment{"to[0] = from[0]", {}};
  /// Of the user's last `exchange`, and what it was for.
  std::shared_ptr<HaloExchange> last_exchange{};
  Facts last_exchanged{};
};

}  // namespace kiln::detail
