#pragma once

#include "support/fork.hpp"

namespace kiln::detail {

/// Calls the lambda `make` once in the process, and returns its result. That is never destroyed,
/// because the destructors of a host's static objects may need it after ours have run. A plain
/// `static` would hang a child that is forked while it is being made.
template <class Make>
auto& once(Make make) {
  using Value = decltype(make());
  static constinit std::atomic<Value*> made{nullptr};
  static constinit Mutex mutex;
  if (made.load(std::memory_order_acquire) == nullptr) [[unlikely]] {
    const std::scoped_lock lock{mutex};
    if (made == nullptr) {
      made = new Value(make());
    }
  }
  return *made.load(std::memory_order_acquire);
}

/// The process's one `T`.
template <class T>
T& immortal() {
  return once([] { return T(); });
}

}  // namespace kiln::detail
