#include "service/runner.hpp"

#include <csignal>
#include <future>

#include "support/log.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

using namespace std::chrono_literals;

constexpr int max_attempts = 3;

// A thread cannot be stopped, so after `tick` has thrown this still waits for the run's end.
TaskResult run_on_a_thread(const WorkerRequest& request, const Task& task, const Tick& tick) {
  if (std::holds_alternative<Program>(request.job.producer) && request.folder != working_folder()) {
    fail<WorkerError>(
        "cannot compile {}: the working folder has changed since it was submitted, and only a "
        "worker process could go back there",
        task.name());
  }
  auto result = std::async(std::launch::async, [&] { return task.run(); });
  while (result.wait_for(20ms) != std::future_status::ready) {
    tick();
  }
  return result.get();
}

}  // namespace

fs::path working_folder() {
  std::error_code ignored;
  return fs::current_path(ignored);
}

std::shared_ptr<HelperProcess> HelperSource::get() {
  const std::scoped_lock lock{mutex_};
  auto helper = helper_.lock();
  try {
    if (!is_missing_ && (!helper || helper->has_gone())) {
      helper_ = helper = std::make_shared<HelperProcess>(options_);
    }
  } catch (const WorkerError& error) {
    do_without(error.what());
  }
  return is_missing_ ? nullptr : helper;
}

void HelperSource::do_without(std::string_view reason) {
  if (!is_missing_.exchange(true)) {
    log(LogLevel::warning,
        "the compile service uses threads, which are slower and cannot be stopped: {}", reason);
  }
}

TaskResult Runner::run(const WorkerRequest& request, const Task& task, const Tick& tick) {
  if (needs_driver(request.job)) {
    return run_on_a_thread(request, task, tick);
  }
  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    if (!worker_) {
      helper_ = source_.get();
    }
    if (!worker_ && !helper_) {
      return run_on_a_thread(request, task, tick);
    }
    std::optional<Report> report;
    try {
      report = run_in_worker(request.encode(), task.name(), tick);
    } catch (...) {
      worker_.reset();
      throw;
    }
    if (!report) {
      worker_.reset();
    } else if (auto* const result = std::get_if<TaskResult>(&*report)) {
      return std::move(*result);
    } else if (const auto* const error = std::get_if<std::exception_ptr>(&*report)) {
      std::rethrow_exception(*error);
    } else {
      worker_.reset();
      source_.do_without("its workers find another CUDA toolkit than this process did");
    }
  }
  fail<WorkerError>("no worker would take {}: the last one {}", task.name(), last_exit_reason_);
}

std::optional<Report> Runner::run_in_worker(const std::string& request, const std::string& name,
                                            const Tick& tick) {
  const WorkerProcess& worker = worker_ ? *worker_ : worker_.emplace(*helper_);
  bool has_started = false;
  worker.channel().send(request, tick);
  while (const auto message = worker.channel().receive(tick)) {
    Report report = decode_report(*message);
    if (const auto* const line = std::get_if<LogLine>(&report)) {
      log(line->level, "{}", line->text);
    } else if (std::holds_alternative<Started>(report)) {
      has_started = true;
    } else {
      return report;
    }
  }
  const std::optional<std::string> exit_reason = worker.exit_reason(tick);
  // The temporary folder has filled up under a precompiled header, which the next worker will see.
  const bool lacked_room = exit_reason && contains(*exit_reason, fmt::format("signal {} ", SIGBUS));
  if (has_started && exit_reason && !lacked_room) {
    fail<WorkerError>("the worker for {} {}", name, *exit_reason);
  }
  last_exit_reason_ = exit_reason.value_or("ended with the helper that had forked it");
  return std::nullopt;
}

}  // namespace kiln::detail
