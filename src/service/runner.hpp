#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "service/helper_process.hpp"
#include "service/messages.hpp"

namespace kiln::detail {

/// Starts the helper when a runner needs it. The helper ends with the last runner that holds it.
class HelperSource {
 public:
  explicit HelperSource(const ServiceOptions& options) : options_{options} {}

  /// Null if there is no helper, so that jobs must run on threads.
  std::shared_ptr<HelperProcess> get();
  /// Gives up on the helper, so that jobs run on threads from now on.
  void do_without(std::string_view reason);

 private:
  const ServiceOptions& options_;
  std::mutex mutex_;
  std::weak_ptr<HelperProcess> helper_;
  std::atomic<bool> is_missing_{false};
};

/// Runs one thread's jobs in a worker, which it replaces as need be.
class Runner {
 public:
  explicit Runner(HelperSource& source) : source_{source} {}

  /// `task` is that of `request`. Throws what the task throws, what `tick` throws, or
  /// `WorkerError`.
  TaskResult run(const WorkerRequest& request, const Task& task, const Tick& tick);

 private:
  /// Nothing if the job is not to blame, and may be tried again.
  std::optional<Report> run_in_worker(const std::string& request, const std::string& name,
                                      const Tick& tick);

  HelperSource& source_;
  std::shared_ptr<HelperProcess> helper_;
  std::optional<WorkerProcess> worker_;
  std::string last_exit_reason_;
};

/// This process's working folder. Empty if that has been removed.
fs::path working_folder();

}  // namespace kiln::detail
