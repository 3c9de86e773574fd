#pragma once

#include "stencil/adjoint/adjoint.hpp"
#include "stencil/gradient/forward_run.hpp"

namespace kiln::detail {

/// The arguments of an adjoint's texts. It fills them before the first step is undone, and makes
/// the gradients from them after the last.
class AdjointArrays {
 public:
  /// The four arguments must outlive it. An array of `gradients` is used in place if its layout
  /// suits.
  AdjointArrays(const GradientProblem& problem, Arena& arena,
                const std::vector<StencilArgument>& seeds, const NamedArrays& gradients);

  /// The arguments of `text`. Allocates the arrays that no earlier text has asked for.
  std::vector<StencilArgument> arguments_of(const AdjointText& text);
  const AnyArrayView& array(const std::string& name) const;
  /// The feed of the adjoint: the gradient by each fed state, and the field that feeds it.
  Feed feed() const;
  /// A field's values before the first step, in the grid's whole shape.
  AnyArrayView first_of(std::size_t field) const;
  /// The states that the texts read, with the arrays that they are bound to.
  const StateArrays& record() const { return record_; }

  void start(const ArrayWork& work) const;
  /// Sums the `row_terms` of `text` into the series' gradients, once it has undone `step`, which
  /// counts from the last step.
  void add_up_rows(const ArrayWork& work, const AdjointText& text, std::int64_t step) const;
  void finish(const ArrayWork& work) const;

 private:
  using Role = AdjointArgument::Role;
  using Value = decltype(StencilArgument::value);

  Value make(const AdjointArgument& argument);
  const Value* seed_of(const std::string& name) const;
  /// A view of the rows of a series for the steps that are taken, from the last to the first.
  AnyArrayView backwards(std::size_t series, const AnyArrayView& array) const;
  /// A new array with a number for each point, or one for each grid of the batch.
  AnyArrayView take_row(const Type& element, std::int64_t rows, std::optional<std::size_t> points);
  AnyArrayView numbers_of(std::size_t points);
  void number_points(const ArrayWork& work, std::size_t points) const;
  /// Sets `mask` for each point that is the last of its set to write its cell.
  void mark_last_writers(const ArrayWork& work, std::size_t points, const AnyArrayView& mask) const;
  /// The name of the argument to whose gradient `part` contributes.
  const std::string& name_of(const AdjointArgument& part) const;
  void finish(const ArrayWork& work, const AdjointArgument& part, const AnyArrayView& terms) const;

  const GradientProblem& problem_;
  const ir::Program& program_ = problem_.program;
  const Binding& binding_ = problem_.binding;
  Arena& arena_;
  const std::vector<StencilArgument>& seeds_;
  const NamedArrays& gradients_;
  AnyArrayView zero_;
  std::map<std::string, std::pair<AdjointArgument, Value>> made_;
  StateArrays record_;
  NamedArrays sums_;  ///< The gradients that are added up from parts, in their arguments' shapes.
  /// By set: each point's place from 1 on, or 0 if it is outside the box.
  std::map<std::size_t, AnyArrayView> numbers_;
  std::optional<AnyArrayView> owners_;  ///< By cell: the last of the points there.
};

}  // namespace kiln::detail
