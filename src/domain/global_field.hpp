#pragma once

#include "domain/domain_state.hpp"

namespace kiln::detail {

/// Scatters a field of the whole grid from the host of one rank, the root, to the blocks of all
/// ranks, or gathers it there. The field and its blocks are in C order.
class GlobalField {
 public:
  /// Throws `ArgumentError`.
  GlobalField(const DomainState& domain, const AnyArrayView& local, const mpi::RootOptions& options,
              bool is_scattered);

  bool is_root() const { return domain_.communicator.rank() == root_; }
  /// The local array without its halo.
  const AnyArrayView& own() const { return own_; }
  /// The element and shape of the whole field, with no address.
  const AnyArrayView& prototype() const { return whole_; }
  Fingerprint fingerprint() const;

  /// Both are collective. `scatter` returns this rank's block. Only the root uses `whole`.
  std::vector<std::byte> scatter(const std::byte* whole) const;
  void gather(std::vector<std::byte> own, std::byte* whole) const;

 private:
  AnyArrayView prototype_of_block(int rank) const;
  /// Calls `visit` with the start and the length of each of a block's rows in the whole, in bytes.
  void for_each_row(int rank, const std::function<void(std::size_t, std::size_t)>& visit) const;

  const DomainState& domain_;
  int root_;
  Patch patch_;
  AnyArrayView own_;
  AnyArrayView whole_;
};

}  // namespace kiln::detail
