#include "compile/compiler_use.hpp"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <thread>

#include "support/fork.hpp"
#include "support/thread.hpp"

namespace kiln::detail {
namespace {

std::atomic<int> compiler_users{0};
std::atomic<bool> are_compilers_lost{false};

/// NVRTC's own handlers for `exit` may wait for a lock whose holder is not in this process. Nothing
/// can remove them, and they stand among the host's, so all of them get some time and no more.
void bound_exit(int status, void* /*unused*/) {
  try {
    start_thread([status] {
      std::this_thread::sleep_for(std::chrono::seconds{2});
      std::fflush(nullptr);
      std::_Exit(status);
    });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): most such exits do end.
  }
}

[[gnu::constructor]] void watch_compilers() {
  on_fork([] {
    if (compiler_users > 0 && !are_compilers_lost.exchange(true)) {
      ::on_exit(bound_exit, nullptr);
    }
  });
}

}  // namespace

CompilerUse::CompilerUse() {
  if (are_compilers_lost) {
    fail_after_fork("compiling or linking");
  }
  ForkDelay::extend_to_thread_end();  // NVRTC takes its locks once more there.
  ++compiler_users;
}

CompilerUse::~CompilerUse() { --compiler_users; }

bool has_lost_compilers() noexcept { return are_compilers_lost; }

}  // namespace kiln::detail
