#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "kiln/code_future.hpp"
#include "kiln/detail/export.hpp"
#include "kiln/detail/shared.hpp"
#include "kiln/linker.hpp"
#include "kiln/program.hpp"

namespace kiln {

struct ServiceOptions {
  /// 0 follows the cores and the memory that this process may use.
  int max_workers = 0;
  /// A worker leaves after this long without a job.
  std::chrono::milliseconds idle_time = std::chrono::seconds{30};
  /// For each job, from when a worker takes it.
  std::chrono::milliseconds time_limit = std::chrono::minutes{10};
  /// A job fails if its worker comes to hold more bytes. 0 leaves that to the system.
  std::uint64_t max_worker_memory = 0;
  /// The program kiln-worker. By default the one that was installed with the library.
  std::filesystem::path helper{};
};

/// One compile or link of a batch.
struct Job {
  Job(Program program, CodeType code_type = CodeType::cubin, std::vector<std::string> names = {})
      : producer{std::move(program)}, type{code_type}, name_expressions{std::move(names)} {}
  Job(Linker linker, CodeType code_type = CodeType::cubin)
      : producer{std::move(linker)}, type{code_type} {}

  std::variant<Program, Linker> producer;
  CodeType type;
  std::vector<std::string> name_expressions;
};

/// How far a batch has got.
struct Progress {
  std::size_t total = 0;
  std::size_t done = 0;    ///< However they ended.
  std::size_t cached = 0;  ///< Of those done.
  std::size_t failed = 0;  ///< Of those done, with the cancelled ones.
  std::size_t latest = 0;  ///< The index of the job that has just ended.

  bool operator==(const Progress&) const = default;
};

struct JobOptions {
  /// Higher ones start first, and equal ones in their order. A running job is not displaced.
  int priority = 0;
  std::optional<std::chrono::milliseconds> time_limit{};  ///< By default the service's.
  /// Called as each job ends and before its future is done, from any thread but one at a time.
  std::function<void(const Progress&)> on_progress{};
};

/// What one `CompileService` has done.
struct ServiceCounters {
  std::uint64_t submitted = 0;
  std::uint64_t shared = 0;  ///< Requests that joined an equal one.
  std::uint64_t runs = 0;    ///< Jobs that no cache had, and that were started.
  int workers = 0;           ///< Now.

  bool operator==(const ServiceCounters&) const = default;
};

namespace detail {
class ServiceState;
}

/// Compiles and links in worker processes, which share precompiled headers. Each job uses the cache
/// of its own options. Copies share the service, and any thread may use it. It closes once no copy
/// and no future is left.
class KILN_API CompileService {
 public:
  /// Starts no process.
  explicit CompileService(ServiceOptions options = {});

  /// The target and the working folder are those of the moment. A hit in memory or on disk is done
  /// on return. Every error of a job comes through its future.
  CodeFuture compile(const Program& program, CodeType type = CodeType::cubin,
                     const std::vector<std::string>& name_expressions = {},
                     const JobOptions& options = {}) const;
  CodeFuture link(const Linker& linker, CodeType type = CodeType::cubin,
                  const JobOptions& options = {}) const;
  /// One future for each job, in their order.
  std::vector<CodeFuture> submit(const std::vector<Job>& batch,
                                 const JobOptions& options = {}) const;

  /// Until every job is done, and those that their callbacks submit.
  void wait() const;
  /// Cancels what is not done, and waits for the workers to leave. Later jobs are cancelled.
  void close() const;

  ServiceCounters counters() const;

 private:
  detail::Shared<detail::ServiceState> state_;
};

}  // namespace kiln

#endif
