#include "service/helper.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <list>

#include "compile/precompiled/precompiler.hpp"
#include "service/messages.hpp"
#include "service/resources.hpp"
#include "service/worker.hpp"
#include "support/scratch_folder.hpp"
#include "support/text.hpp"
#include "toolkit/search.hpp"

namespace kiln::detail {
namespace {

constexpr int poll_milliseconds = 50;

volatile std::sig_atomic_t is_told_to_stop = 0;

/// A pipe of the host's that stayed open here would never show its reader the end.
void close_inherited_descriptors() {
  for (const fs::path& path : list_folder("/proc/self/fd")) {
    if (const int number = parse_integer<int>(path.filename().native()).value_or(0);
        number > helper_descriptor) {
      ::close(number);
    }
  }
}

/// Forks workers at the host's request, limits their memory, and reports how each one ended.
class WorkerSupervisor {
 public:
  WorkerSupervisor(Channel host, HelperSettings settings)
      : host_{std::move(host)}, settings_{std::move(settings)} {}
  WorkerSupervisor(const WorkerSupervisor&) = delete;
  WorkerSupervisor& operator=(const WorkerSupervisor&) = delete;

  ~WorkerSupervisor() {
    for (Child& child : children_) {
      end(child);
    }
  }

  // A child that the host has forked may keep the channel open after the host's death.
  void serve() {
    while (is_told_to_stop == 0 && ::getppid() == settings_.host) {
      std::vector<pollfd> waiters{{host_.descriptor(), POLLIN, 0}};
      for (const Child& child : children_) {
        waiters.push_back({child.control.descriptor(), POLLIN, 0});
      }
      ::poll(waiters.data(), waiters.size(), poll_milliseconds);
      auto waiter = waiters.begin();
      children_.remove_if([&](Child& child) {
        const bool is_dismissed = (++waiter)->revents != 0;
        if (is_dismissed) {
          end(child);
        }
        return is_dismissed;
      });
      enforce_memory_limit();
      if (waiters.front().revents != 0 && !add_child()) {
        return;
      }
    }
  }

 private:
  struct Child {
    pid_t id;
    Channel control;  ///< The host closes it to end the child, and is told how that ended.
    std::string exit_reason{};
  };

  bool add_child() {
    auto channels = host_.receive_channels();
    if (!channels) {
      return false;
    }
    auto& [jobs, control] = *channels;
    const pid_t parent = ::getpid();
    const pid_t id = ::fork();
    if (id == 0) {
      become_worker(jobs, control, parent);
    }
    if (id < 0) {
      control.send("could not start: " + std::generic_category().message(errno));
    } else {
      children_.push_back({id, std::move(control)});
    }
    return true;
  }

  [[noreturn]] void become_worker(const Channel& jobs, const Channel& control, pid_t parent) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGTERM, SIG_DFL);
    ::close(host_.descriptor());
    ::close(control.descriptor());
    children_.clear();
    // If memory runs out, the system is to kill this worker and not the host.
    std::ofstream{"/proc/self/oom_score_adj"} << 1000;
    if (::getppid() == parent) {
      serve_jobs(jobs);
    }
    ::_exit(0);  // What the destructors would remove is the helper's.
  }

  void enforce_memory_limit() {
    const std::uint64_t limit = settings_.max_worker_memory;
    for (Child& child : children_) {
      if (limit > 0 && private_memory(child.id) > limit) {
        child.exit_reason = fmt::format("ran out of memory: its limit is {} MiB", limit >> 20);
        ::kill(child.id, SIGKILL);
      }
    }
  }

  static void end(Child& child) {
    int status = 0;
    ::kill(child.id, SIGKILL);
    while (::waitpid(child.id, &status, 0) < 0 && errno == EINTR) {
    }
    child.control.send(child.exit_reason.empty() ? describe_end(status) : child.exit_reason);
  }

  static std::string describe_end(int status) {
    if (!WIFSIGNALED(status)) {
      return fmt::format("exited with status {}", WEXITSTATUS(status));
    }
    const int signal = WTERMSIG(status);
    return signal == SIGKILL
               ? "was killed, which most often means that the machine ran out of memory"
               : fmt::format("crashed with signal {} ({})", signal, ::strsignal(signal));
  }

  Channel host_;
  HelperSettings settings_;
  std::list<Child> children_;
};

/// Lets the workers share precompiled headers. If no folder can be made, they compile without any.
void prepare_headers(std::optional<ScratchFolder>& folder, std::uint64_t max_size) {
  set_precompiled_headers_max_size(0);
  try {
    if (max_size > 0) {
      share_precompiled_headers(folder.emplace().path());
      set_precompiled_headers_max_size(max_size);
    }
  } catch (const Error&) {
    folder.reset();
  }
}

}  // namespace
}  // namespace kiln::detail

int kiln_run_helper() {
  using namespace kiln;
  using namespace kiln::detail;
  close_inherited_descriptors();
  std::signal(SIGTERM, [](int /*signal*/) { is_told_to_stop = 1; });
  set_log_level(LogLevel::off);

  Channel host{Descriptor{helper_descriptor}};
  const auto message = host.send(protocol_identity()) ? host.receive() : std::nullopt;
  if (!message) {
    return 1;
  }
  HelperSettings settings = HelperSettings::decode(*message);
  set_library_folders(settings.library_folders);
  std::optional<ScratchFolder> folder;
  prepare_headers(folder, settings.max_precompiled_size);
  WorkerSupervisor{std::move(host), std::move(settings)}.serve();
  return 0;
}
