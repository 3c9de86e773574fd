#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/file.hpp"

namespace kiln::detail {

/// A program to run. No shell reads any of it.
struct Command {
  std::vector<std::string> arguments;  ///< The first is the program, and may be on the `PATH`.
  fs::path folder = ".";
  fs::path input = "/dev/null";
  std::map<std::string, std::string> variables{};  ///< Beside this process's own.
};

struct CommandResult {
  int status = 0;
  std::string output{};  ///< Standard output and standard error, together.
};

/// Runs `command`, and waits for it. Nothing if `deadline` came first. The program and all that it
/// started are killed then, or as soon as this process ends. Throws `WorkerError` if no process can
/// be started.
std::optional<CommandResult> run_command(const Command& command,
                                         std::chrono::steady_clock::time_point deadline);

/// Starts a program that takes none of the terminal's signals, which are the host's to handle. It
/// gets `descriptors`, each under the number that is its key. Throws `WorkerError`.
int spawn_in_own_session(std::vector<std::string> arguments, const std::map<int, int>& descriptors,
                         const std::map<std::string, std::string>& variables);

/// Where the `PATH` has a program, unless `name` is a path already.
std::optional<fs::path> find_program(const std::string& name);

}  // namespace kiln::detail
