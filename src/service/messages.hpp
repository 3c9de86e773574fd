#pragma once

#include <exception>
#include <variant>

#include "kiln/log.hpp"
#include "service/jobs.hpp"

// What the host, the helper and its workers say to each other. All run one build of the library, so
// there are no versions. Each `decode` throws `FormatError`.
namespace kiln::detail {

/// The helper says this first, and the host goes on only if its own is the same.
const std::string& protocol_identity();

struct HelperSettings {
  int host = 0;
  std::vector<fs::path> library_folders;
  std::uint64_t max_precompiled_size = 0;
  std::uint64_t max_worker_memory = 0;

  std::string encode() const;
  static HelperSettings decode(std::string_view message);
};

/// A job, with all that a worker needs to run it as the host would.
struct WorkerRequest {
  Job job;
  DebugPaths debug_paths;
  fs::path folder;  ///< The working folder. Empty if the host's has been removed.
  Digest key;
  LogLevel log_level = LogLevel::warning;

  std::string encode() const;
  static WorkerRequest decode(std::string_view message);
};

/// The worker has begun the job. If it dies from now on, the job is to blame.
struct Started {};
/// The worker finds another toolkit than the host did.
struct ToolkitMismatch {};
struct LogLine {
  LogLevel level;
  std::string text;
};

/// What a worker says about a request. Each of the last three is its final word on that.
using Report = std::variant<Started, LogLine, TaskResult, std::exception_ptr, ToolkitMismatch>;

std::string encode_report(const Report& report);
Report decode_report(std::string_view message);

}  // namespace kiln::detail
