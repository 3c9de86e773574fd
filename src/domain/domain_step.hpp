#pragma once

#include "domain/domain_state.hpp"

namespace kiln::detail {

class DomainLoop;

/// What the ranks must have alike before they look at their arrays.
Facts facts_of(const Stencil& stencil, const BindOptions& options);

/// All of an `mpi::BoundStencil`: a stencil's arguments on one rank, and what a cut does to it.
struct DomainStep {
  /// Throws `ArgumentError`.
  DomainStep(std::shared_ptr<DomainState> on, std::shared_ptr<StencilState> of,
             const std::vector<StencilArgument>& arguments, BindOptions given_options);

  Facts facts_of_arrays() const;

  /// Makes local arrays like the first written field into arrays of the block.
  void take_off_halos(std::vector<AnyArrayView>& spares) const;
  /// The written field that has a field's array, which may be itself.
  std::optional<std::size_t> writer_of(std::size_t field) const;

  /// That which `steps` steps need.
  Halo halo_for(std::int64_t steps) const;
  /// The most steps that one exchange can serve. Nothing if there is no exchange.
  std::optional<std::int64_t> max_depth() const;
  /// The cells that steps update, also where they come again in a halo.
  Box updated() const;

  const std::shared_ptr<DomainState> domain;
  const std::shared_ptr<StencilState> whole;
  const ir::Program& program = whole->program;
  BindOptions options;  ///< Its spares are without their halos.
  /// Of this rank's block, as if it were the grid. It has the scalars of the moment.
  Binding given;
  /// The same fields, each with all the axes, in the user's order.
  Patch block;
  Box box;
  Cuts cuts{};
  Extents reach;  ///< Of one step; 0 along an axis that is not cut.
  StencilState* of_part = nullptr;

  std::vector<double> totals;  ///< Of the reductions. Empty before the first step.
  std::shared_ptr<DomainLoop> single;
  std::shared_ptr<DomainLoop> last_loop;

 private:
  void take_arguments(std::vector<StencilArgument> arguments);
  AnyArrayView without_halo(const ir::Field& field, const AnyArrayView& array) const;
  void choose_box();
  void cut_axis(std::size_t axis);
  /// The widest halo that the blocks allow.
  std::int64_t room_along(std::size_t axis) const;
};

}  // namespace kiln::detail
