#pragma once

#include <map>

#include "stencil/run/bound_state.hpp"
#include "stencil/run/rotation.hpp"

namespace kiln::detail {

/// The arrays that a time loop rotates, by their numbers in `Action`, and the copies between them.
class LoopArrays {
 public:
  /// Throws `ArgumentError` if the caller's spare arrays do not suit.
  LoopArrays(const BoundState& bound, const Roles& roles, const LoopOptions& options);

  const std::vector<AnyArrayView>& all() const { return arrays_; }
  /// By field: whether it is read outside the box. Empty if no state has cells there.
  std::vector<bool> rim_readers() const;

  /// Single steps take their scratch arrays from the spares too, so the state must then be in none
  /// of them.
  Spares& spares() { return spares_; }
  /// Why a pass would lack its arrays. Empty if it would not.
  std::string why_no_passes() const { return spares_.why_too_few(prototypes_); }
  /// Gives `rotation` the arrays that passes need, once.
  void add_spares(StreamRef stream, Rotation& rotation);

  /// The number of an array of the caller's, which is added if it is new. Not for a loop of passes.
  std::size_t number_of(const AnyArrayView& array);

  /// `prepare` compiles and allocates for `run`, as a capture must not. Both take any action but a
  /// step or a pass.
  void prepare(StreamRef stream, const Action& action);
  void run(StreamRef stream, const Action& action);

 private:
  const BoundState& bound_;
  const Roles& roles_;
  Spares spares_;
  std::vector<AnyArrayView> arrays_;
  std::vector<std::size_t> wanted_;       ///< The chain of each spare array that a pass needs.
  std::vector<AnyArrayView> prototypes_;  ///< The prototype of each of those spares.
  std::map<std::size_t, std::vector<AnyArrayView>> saved_rims_;  ///< By state.
  std::optional<Kernel> transfer_;
};

}  // namespace kiln::detail
