#include "service/helper_process.hpp"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "compile/precompiled/precompiler.hpp"
#include "service/helper.hpp"
#include "service/messages.hpp"
#include "support/process.hpp"
#include "toolkit/nvjitlink.hpp"
#include "toolkit/search.hpp"

namespace kiln::detail {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// The folders in which the helper searches for libraries. NVRTC's own comes first, as the dynamic
/// loader may have found that for this process alone.
std::vector<fs::path> folders_for_helper() {
  std::vector<fs::path> folders = library_folders();
  if (const Nvrtc* const compiler = Loaded<Nvrtc>::instance().find()) {
    folders.insert(folders.begin(), compiler->library.path().parent_path());
  }
  return folders;
}

}  // namespace

HelperProcess::HelperProcess(const ServiceOptions& options) {
  const fs::path program =
      options.helper.empty() ? own_library_path().parent_path() / KILN_HELPER : options.helper;
  {
    auto [ours, theirs] = Channel::make_pair();
    // Each job says which back end it wants, if any.
    id_ = spawn_in_own_session({program, std::string{helper_argument}, own_library_path()},
                               {{helper_descriptor, theirs.descriptor()}}, {{"KILN_BACKEND", ""}});
    channel_ = std::move(ours);
  }
  try {
    greet(options, program);
  } catch (...) {
    end();
    throw;
  }
}

HelperProcess::~HelperProcess() { end(); }

void HelperProcess::greet(const ServiceOptions& options, const fs::path& program) {
  const Tick give_up_in_time = [&, deadline = Clock::now() + 20s] {
    if (Clock::now() > deadline) {
      fail<WorkerError>("{} does not answer", program.native());
    }
  };
  const bool precompiles = max_precompiled_size() > 0 && has_room_to_precompile();
  const HelperSettings settings{::getpid(), folders_for_helper(),
                                precompiles ? max_precompiled_size() : 0,
                                options.max_worker_memory};
  if (channel_.receive(give_up_in_time) != protocol_identity() ||
      !channel_.send(settings.encode(), give_up_in_time)) {
    fail<WorkerError>("{} is not the helper of this build of Kiln", program.native());
  }
}

// Only this one child is ever waited for. A host that reaps every child may have done so already.
void HelperProcess::end() noexcept {
  shut_down(channel_.descriptor());
  const auto deadline = Clock::now() + 5s;
  while (::waitpid(id_, nullptr, WNOHANG) == 0) {
    if (Clock::now() > deadline) {
      ::kill(id_, SIGKILL);
    }
    std::this_thread::sleep_for(1ms);
  }
}

bool HelperProcess::fork_worker(const Channel& jobs, const Channel& control) {
  return channel_.send_channels(jobs, control);
}

bool HelperProcess::has_gone() const {
  pollfd waiter{channel_.descriptor(), POLLIN, 0};
  return ::poll(&waiter, 1, 0) > 0;  // It says nothing after its greeting.
}

WorkerProcess::WorkerProcess(HelperProcess& helper) {
  auto [jobs, their_jobs] = Channel::make_pair();
  auto [control, their_control] = Channel::make_pair();
  if (!helper.fork_worker(their_jobs, their_control)) {
    shut_down(jobs.descriptor());
    shut_down(control.descriptor());
  }
  channel_ = std::move(jobs);
  control_ = std::move(control);
}

std::optional<std::string> WorkerProcess::exit_reason(const Tick& tick) const {
  control_.stop_sending();
  return control_.receive(tick);
}

}  // namespace kiln::detail
