#pragma once

#include <deque>
#include <memory>

#include "kiln/stencil.hpp"
#include "support/fork.hpp"

namespace kiln::detail {

struct BoundState;

/// A cache of the bound stencils that their users have dropped. One is handed out again for the
/// same arrays and options, which spares a repeated call its checks and its planning. Any thread
/// may use it.
class IdleStates {
 public:
  /// Takes out a state for these arrays and options, and gives it the scalars of `arguments`. Null
  /// if none suits.
  std::shared_ptr<BoundState> take(const std::vector<StencilArgument>& arguments,
                                   const BindOptions& options);
  /// Keeps `state`, unless it has points, the caller's spares, or too much memory.
  void put(std::shared_ptr<BoundState> state);

 private:
  Mutex mutex_;
  std::deque<std::shared_ptr<BoundState>> states_;  ///< The latest first.
};

}  // namespace kiln::detail
