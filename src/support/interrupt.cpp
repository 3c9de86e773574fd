#include "kiln/detail/interrupt.hpp"

#include <utility>

namespace kiln::detail {
namespace {

thread_local InterruptScope* innermost_scope = nullptr;

}  // namespace

InterruptScope::InterruptScope(std::function<void()> check)
    : check_{std::move(check)}, outer_{std::exchange(innermost_scope, this)} {}

InterruptScope::~InterruptScope() { innermost_scope = outer_; }

bool is_interruptible() noexcept { return innermost_scope != nullptr; }

void check_interrupt() {
  InterruptScope* const scope = innermost_scope;
  if (scope == nullptr) {
    return;
  }
  if (const auto now = std::chrono::steady_clock::now(); now >= scope->next_check_) {
    const auto due = std::exchange(scope->next_check_, now + std::chrono::milliseconds{100});
    if (due != decltype(due){}) {  // The first round only starts the clock.
      scope->check_();
    }
  }
}

}  // namespace kiln::detail
