#pragma once

#include "domain/domain_state.hpp"

namespace kiln::detail {

/// A field on the host of one rank, the root, and its blocks on all. Each is in C order.
class WholeField {
 public:
  /// Throws `ArgumentError`.
  WholeField(const DomainState& domain, const AnyArrayView& local, const mpi::RootOptions& options,
             bool is_scattered);

  bool is_root() const { return domain_.team.rank() == root_; }
  /// The local array without its halo.
  const AnyArrayView& own() const { return own_; }
  /// Of the whole, at no address.
  const AnyArrayView& model() const { return whole_; }
  Facts facts() const;

  /// Both are collective. The first gives this rank's block.
  std::vector<std::byte> scatter(const std::byte* whole) const;
  void gather(std::vector<std::byte> own, std::byte* whole) const;

 private:
  AnyArrayView model_of_block(int rank) const;
  /// Calls `visit` with the start and the length of each of a block's rows in the whole, in bytes.
  void for_each_row(int rank, const std::function<void(std::size_t, std::size_t)>& visit) const;

  const DomainState& domain_;
  int root_;
  Patch patch_;
  AnyArrayView own_;
  AnyArrayView whole_;
};

}  // namespace kiln::detail
