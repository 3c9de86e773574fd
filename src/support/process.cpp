#include "support/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "kiln/detail/interrupt.hpp"
#include "support/environment.hpp"
#include "support/fail.hpp"
#include "support/memory_file.hpp"
#include "support/socket.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

/// Runs its arguments, and writes their status to a socket, since a host that reaps every child
/// would hide that. If the socket closes before it is answered, it kills its process group.
constexpr const char* guard_script =
    R"(cd -- "$1" || exit; input=$2; shift 2; trap '' XFSZ
       { "$@" <"$input" 3>&-; echo $? >&3; } &
       if read -r answer <&3; then wait; else kill -KILL 0; fi)";
constexpr int guard_descriptor = 3;

/// A copy that none of the child's own descriptors will replace.
Descriptor out_of_the_way(int descriptor) {
  Descriptor copy{::fcntl(descriptor, F_DUPFD_CLOEXEC, guard_descriptor + 1)};
  if (!copy) {
    fail<WorkerError>("cannot start a program: {}", std::generic_category().message(errno));
  }
  return copy;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& variables) {
  std::vector<std::string> lines;
  for (char* const* each = environ; each != nullptr && *each != nullptr; ++each) {
    if (std::string_view line = *each; !variables.contains(std::string{take_until(line, '=')})) {
      lines.emplace_back(*each);
    }
  }
  for (const auto& [name, value] : variables) {
    lines.push_back(fmt::format("{}={}", name, value));
  }
  return lines;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& each : strings) {
    pointers.push_back(each.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

/// Waits for the exit status that `guard_script` writes. Nothing at the deadline.
std::optional<int> await_status(int socket, std::chrono::steady_clock::time_point deadline) {
  pollfd waiter{socket, POLLIN, 0};
  while (::poll(&waiter, 1, 50) <= 0) {
    if (std::chrono::steady_clock::now() > deadline) {
      return std::nullopt;
    }
    check_interrupt();
  }
  std::array<char, 16> line{};
  ::recv(socket, line.data(), line.size() - 1, MSG_DONTWAIT);
  return parse_integer<int>(trim(line.data())).value_or(-1);
}

}  // namespace

int spawn_in_own_session(std::vector<std::string> arguments, const std::map<int, int>& descriptors,
                         const std::map<std::string, std::string>& variables) {
  std::vector<Descriptor> copies;
  copies.reserve(descriptors.size());
  for (const auto& [theirs, ours] : descriptors) {
    copies.push_back(out_of_the_way(ours));
  }
  std::vector<std::string> lines = environment_with(variables);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  auto copy = copies.begin();
  for (const auto& [theirs, ours] : descriptors) {
    ::posix_spawn_file_actions_adddup2(&actions, (copy++)->get(), theirs);
  }

  posix_spawnattr_t attributes;
  sigset_t signals;
  ::posix_spawnattr_init(&attributes);
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t id = 0;
  const int error = ::posix_spawn(&id, arguments.front().c_str(), &actions, &attributes,
                                  pointers_to(arguments).data(), pointers_to(lines).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    fail<WorkerError>("cannot start {}: {}", arguments.front(),
                      std::generic_category().message(error));
  }
  return id;
}

std::optional<CommandResult> run_command(const Command& command,
                                         std::chrono::steady_clock::time_point deadline) {
  std::vector<std::string> arguments{
      "/bin/sh", "-c", guard_script, "sh", fs::path{"."} / command.folder, command.input};
  arguments.insert(arguments.end(), command.arguments.begin(), command.arguments.end());
  const MemoryFile output;
  auto [ours, theirs] = Channel::make_pair();
  const pid_t guard = spawn_in_own_session(std::move(arguments),
                                           {{STDOUT_FILENO, output.descriptor()},
                                            {STDERR_FILENO, output.descriptor()},
                                            {guard_descriptor, theirs.descriptor()}},
                                           command.variables);
  theirs = Channel{Descriptor{}};

  const auto end_guard = [guard](Channel* channel) {
    channel->stop_sending();
    while (::waitpid(guard, nullptr, 0) < 0 && errno == EINTR) {
    }
  };
  std::unique_ptr<Channel, decltype(end_guard)> guarded{&ours, end_guard};
  const std::optional<int> status = await_status(ours.descriptor(), deadline);
  if (status) {
    ::send(ours.descriptor(), "\n", 1, MSG_NOSIGNAL);
  }
  guarded.reset();
  if (!status) {
    return std::nullopt;
  }
  return CommandResult{*status, output.read().value_or("")};
}

std::optional<fs::path> find_program(const std::string& name) {
  const std::string folders = contains(name, "/") ? "." : environment("PATH").value_or("/usr/bin");
  for (std::string_view rest = folders; !rest.empty();) {
    const fs::path path = fs::path{take_until(rest, ':')} / name;
    if (is_file(path) && ::access(path.c_str(), X_OK) == 0) {
      return fs::absolute(path);
    }
  }
  return std::nullopt;
}

}  // namespace kiln::detail
