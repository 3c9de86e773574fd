#pragma once

#include <deque>
#include <memory>

#include "kiln/stencil.hpp"
#include "support/fork.hpp"

namespace kiln::detail {

struct BoundState;

/// The bound stencils that their users have dropped. One is handed out again for the same arrays
/// and options, which spares a repeated call its checks and its planning. Any thread may call it.
class IdleStates {
 public:
  /// Null if none suits. It has the scalars of `arguments`.
  std::shared_ptr<BoundState> take(const std::vector<StencilArgument>& arguments,
                                   const BindOptions& options);
  /// Keeps it, unless it holds too much.
  void put(std::shared_ptr<BoundState> state);

 private:
  Mutex mutex_;
  std::deque<std::shared_ptr<BoundState>> states_;  ///< The latest first.
};

}  // namespace kiln::detail
