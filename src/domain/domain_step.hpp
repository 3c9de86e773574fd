#pragma once

#include "domain/domain_state.hpp"

namespace kiln::detail {

class DomainLoop;

/// The text and options of a call of `bind`, which the ranks compare before their arrays.
Fingerprint fingerprint_of(const Stencil& stencil, const BindOptions& options);

/// The implementation of `mpi::BoundStencil`: a stencil's arguments on one rank, and the halo that
/// its steps need.
struct DomainStep {
  /// Throws `ArgumentError`.
  DomainStep(std::shared_ptr<DomainState> on, std::shared_ptr<StencilState> of,
             const std::vector<StencilArgument>& arguments, BindOptions given_options);

  Fingerprint fingerprint_of_arrays() const;

  /// Narrows each spare, a local array laid out like the lead field, to the block.
  void strip_halos(std::vector<AnyArrayView>& spares) const;
  /// The written field that is bound to the same array as `field`. It may be `field` itself.
  std::optional<std::size_t> writer_of(std::size_t field) const;

  /// The halo that `steps` steps need between two exchanges.
  Halo halo_for(std::int64_t steps) const;
  /// The most steps that one exchange can serve. Nothing if there is no exchange.
  std::optional<std::int64_t> max_depth() const;
  /// `box`, extended along wrapped axes so that it covers the halos beyond the grid too.
  Box updated() const;

  const std::shared_ptr<DomainState> domain;
  /// The user's stencil, which is written for the whole grid.
  const std::shared_ptr<StencilState> stencil;
  const ir::Program& program = stencil->program;
  BindOptions options;  ///< Its spares are without their halos.
  /// The arguments, bound as if this rank's block were the grid. It has the scalars' current
  /// values.
  Binding binding;
  /// The fields of `binding`, each broadcast to all the axes, in the user's order of axes.
  Patch block;
  /// In the whole grid.
  Box box;
  Cuts cuts{};
  Extents reach;  ///< Of one step; 0 along an axis that is not cut.
  /// `stencil` as `for_part` rewrites it. `stencil` owns it.
  StencilState* part_stencil = nullptr;

  std::vector<double> totals;  ///< The result of each reduction. Empty before the first step.
  /// Kept from call to call: the loop of `run`, and that of the last feed and options.
  std::shared_ptr<DomainLoop> single_step;
  std::shared_ptr<DomainLoop> last_loop;

 private:
  void take_arguments(std::vector<StencilArgument> arguments);
  AnyArrayView without_halo(const ir::Field& field, const AnyArrayView& array) const;
  void choose_box();
  void cut_axis(std::size_t axis);
  /// The widest halo that the blocks allow.
  std::int64_t max_halo_along(std::size_t axis) const;
};

}  // namespace kiln::detail
