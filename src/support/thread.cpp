#include "support/thread.hpp"

#include <unistd.h>

#include <thread>

#include "support/signals.hpp"

namespace kiln::detail {

void start_thread(std::function<void()> work) {
  const BlockedSignals inherited;
  std::thread{std::move(work)}.detach();
}

int process_id() { return ::getpid(); }

}  // namespace kiln::detail
