#include "support/signals.hpp"

#include <pthread.h>

#include <cerrno>

namespace kiln::detail {

BlockedSignals::BlockedSignals() {
  sigset_t blocked;
  ::sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    ::sigdelset(&blocked, fault);
  }
  ::pthread_sigmask(SIG_BLOCK, &blocked, &before_);
}

BlockedSignals::BlockedSignals(std::initializer_list<int> numbers) {
  sigset_t blocked;
  ::sigemptyset(&blocked);
  for (const int number : numbers) {
    ::sigaddset(&blocked, number);
  }
  ::pthread_sigmask(SIG_BLOCK, &blocked, &before_);
}

BlockedSignals::~BlockedSignals() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

QuietWrites::QuietWrites() {
  sigset_t pending;
  ::sigpending(&pending);
  ::sigemptyset(&ours_);
  for (const int number : {SIGPIPE, SIGXFSZ}) {
    if (::sigismember(&pending, number) == 0) {
      ::sigaddset(&ours_, number);
    }
  }
}

QuietWrites::~QuietWrites() {
  const int error = errno;
  const timespec at_once{};
  while (::sigtimedwait(&ours_, nullptr, &at_once) > 0) {
  }
  errno = error;
}

SavedSignalHandlers::SavedSignalHandlers(std::initializer_list<int> numbers) : blocked_{numbers} {
  for (const int number : numbers) {
    handlers_.push_back({number, {}});
    ::sigaction(number, nullptr, &handlers_.back().second);
  }
}

SavedSignalHandlers::~SavedSignalHandlers() {
  for (const auto& [number, handler] : handlers_) {
    ::sigaction(number, &handler, nullptr);
  }
}

}  // namespace kiln::detail
