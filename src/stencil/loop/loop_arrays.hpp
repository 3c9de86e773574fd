#pragma once

#include <deque>
#include <map>

#include "stencil/loop/rotation.hpp"
#include "stencil/sweep.hpp"

namespace kiln::detail {

/// The arrays that a time loop hands round, and the copies between them.
class LoopArrays {
 public:
  /// Throws `ArgumentError` if the caller's spare arrays do not suit.
  LoopArrays(const Sweep& sweep, const Roles& roles, const LoopOptions& options);

  const std::vector<AnyArrayView>& all() const { return arrays_; }
  /// By field: whether it is read outside the box. Empty if no state has cells there.
  std::vector<bool> rim_readers() const;

  /// Whether a pass has, or may allocate, all that it needs.
  bool can_fuse() const { return may_allocate_ || given_.size() == wanted_.size(); }
  std::size_t spares_wanted() const { return wanted_.size(); }
  /// Gives `rotation` the arrays that passes need, once.
  void add_spares(StreamRef stream, Rotation& rotation);

  /// Does beforehand what a capture must not. Both take any action but a sweep or a pass.
  void prepare(StreamRef stream, const Action& action);
  void run(StreamRef stream, const Action& action);

  /// Throws if a reset of the device has taken away what it has allocated.
  void require_usable() const;
  /// Says that the work just put on `stream` uses what it has allocated.
  void note_use(StreamRef stream);

 private:
  const AnyArrayView& model_for(std::size_t spare) const;
  void check_spare(const AnyArrayView& spare, std::size_t index) const;
  /// Room for `count` elements like those of `array`.
  char* allocate(StreamRef stream, const AnyArrayView& array, std::size_t count);

  const Sweep& sweep_;
  const Roles& roles_;
  bool may_allocate_;
  std::vector<AnyArrayView> arrays_;
  std::vector<std::size_t> wanted_;  ///< The chain of each spare array that a pass needs.
  std::vector<AnyArrayView> given_;
  std::map<std::size_t, std::vector<AnyArrayView>> saved_rims_;  ///< By state.
  std::deque<Workspace> workspaces_;
  std::optional<Kernel> transfer_;
};

}  // namespace kiln::detail
