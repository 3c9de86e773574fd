#pragma once

#include <chrono>
#include <functional>

#include "kiln/detail/export.hpp"

namespace kiln::detail {

/// Lets a front end break off the calling thread's long waits. While it lives they call `check`
/// some ten times a second, and end in whatever that throws.
class KILN_API InterruptScope {
 public:
  explicit InterruptScope(std::function<void()> check);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  friend void check_interrupt();

  std::function<void()> check_;
  std::chrono::steady_clock::time_point next_check_{};
  InterruptScope* outer_;
};

bool is_interruptible() noexcept;
/// For each round of a long wait. It is cheap.
void check_interrupt();

}  // namespace kiln::detail
