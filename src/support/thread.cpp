#include "support/thread.hpp"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <memory>
#include <thread>

namespace kiln::detail {

void start_thread(std::function<void()> work) {
  sigset_t blocked;
  ::sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    ::sigdelset(&blocked, fault);
  }
  sigset_t before;
  ::pthread_sigmask(SIG_BLOCK, &blocked, &before);
  const auto restore = [](sigset_t* mask) { ::pthread_sigmask(SIG_SETMASK, mask, nullptr); };
  const std::unique_ptr<sigset_t, decltype(restore)> restorer{&before};
  std::thread{std::move(work)}.detach();
}

int process_id() { return ::getpid(); }

}  // namespace kiln::detail
