#pragma once

#include <atomic>
#include <mutex>
#include <string_view>

// Locks that are safe across `fork`. A forked child has all of its parent's locks, and only one of
// its threads.
namespace kiln::detail {

/// How many forks lie between this process and the one that loaded Kiln.
unsigned fork_generation() noexcept;

/// Has `handler` run in each forked child, before `fork` returns there.
void on_fork(void (*handler)());

/// Throws `Error`. `activity` is as in "using this stencil".
[[noreturn]] void fail_after_fork(std::string_view activity);

/// Makes any other thread's `fork` wait while it lives, for a second at most.
class ForkDelay {
 public:
  ForkDelay() noexcept { begin(); }
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay() { end(); }

  /// Has forks wait, too, while this thread's end runs the destructors of `pthread_key_create`.
  static void extend_to_thread_end() noexcept;

 private:
  friend class Mutex;
  static void begin() noexcept;
  static void end() noexcept;
};

/// A mutex that may be held for long. In a child that was forked meanwhile, `lock` throws.
class LongMutex {
 public:
  void lock();
  void unlock() noexcept;

 private:
  std::mutex mutex_;
  std::atomic<unsigned> users_{0};
  std::atomic<unsigned> generation_{0};  ///< Of those users.
};

/// A mutex that is held briefly. A fork waits for it, so the child finds what it guards whole.
class Mutex {
 public:
  void lock();
  void unlock() noexcept;

 private:
  LongMutex mutex_;
};

}  // namespace kiln::detail
