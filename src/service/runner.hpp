#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "service/helper_process.hpp"
#include "service/messages.hpp"

namespace kiln::detail {

/// Starts the helper when a runner needs it. It leaves with the last of them.
class HelperSource {
 public:
  explicit HelperSource(const ServiceOptions& options) : options_{options} {}

  /// Null if threads must serve.
  std::shared_ptr<HelperProcess> get();
  /// Has threads serve from now on.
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

  /// `task` is that of `order`. Throws what it throws, what `tick` throws, or `WorkerError`.
  Product run(const Order& order, const Task& task, const Tick& tick);

 private:
  /// Nothing if the job is not to blame, and may be tried again.
  std::optional<Report> run_in_worker(const std::string& order, const std::string& name,
                                      const Tick& tick);

  HelperSource& source_;
  std::shared_ptr<HelperProcess> helper_;
  std::optional<WorkerProcess> worker_;
  std::string last_fate_;
};

/// Empty if it has been removed.
fs::path working_folder();

}  // namespace kiln::detail
