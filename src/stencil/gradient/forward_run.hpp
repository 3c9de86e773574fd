#pragma once

#include "stencil/gradient/array_work.hpp"
#include "stencil/gradient/problem.hpp"
#include "stencil/gradient/views.hpp"
#include "stencil/run/loop.hpp"

namespace kiln::detail {

/// An array for each of some fields, by slot.
using StateArrays = std::map<std::size_t, AnyArrayView>;

/// The most bytes that a bound stencil allocates for the scratch arrays of a step.
std::size_t scratch_bytes(const BoundState& bound);
/// The most bytes that a loop of fused steps allocates for its spares.
std::size_t spare_bytes(const BoundState& bound, const Roles& roles);

/// Takes a problem's steps forwards, on arrays of its own.
class ForwardRun {
 public:
  /// An array of `results` is used in place if its layout suits. Fused steps round differently with
  /// their depth, so steps that `are_repeated` from checkpoints go by sweeps.
  ForwardRun(const GradientProblem& problem, Arena& arena, const NamedArrays& results,
             bool are_repeated);

  void start(const ArrayWork& work);
  void advance(StreamRef stream, std::int64_t steps);
  /// Copies the states that `to` has. Where no step reads a state's rim, that may hold anything.
  void save(const ArrayWork& work, const StateArrays& to) const;
  /// The same as one step and `save`, but with no copy where the step can write there itself.
  void step_into(const ArrayWork& work, const StateArrays& to);
  void load(const ArrayWork& work, const StateArrays& from, std::int64_t step);
  void finish(const ArrayWork& work, const NamedArrays& results);

 private:
  bool is_overwritten(const std::string& name) const;

  const GradientProblem& problem_;
  NamedArrays arrays_;
  std::unique_ptr<BoundState> bound_;
  std::unique_ptr<Loop> loop_;  ///< Null for one step with no feed.
  bool has_stepped_ = false;    ///< Since `start`.
};

}  // namespace kiln::detail
