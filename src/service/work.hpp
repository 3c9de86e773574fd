#pragma once

#include "service/future_state.hpp"
#include "service/runner.hpp"

namespace kiln::detail {

/// One job on its way through the cache and a worker.
class Work {
 public:
  /// Takes the target and the working folder of this moment. Throws if the job is ill-formed.
  explicit Work(const Job& job);

  const std::string& name() const { return task_->name(); }
  /// Equal for jobs that must give the same result.
  Digest identity() const;

  /// Nothing unless the memory or the disk has the result.
  std::optional<ObjectCode> find_local();
  /// Returns the result from the cache, or else from `run`. Nothing while someone else is making
  /// it.
  std::optional<ObjectCode> try_obtain(
      const std::function<TaskResult(const WorkerRequest&, const Task&)>& run);
  /// How long to wait before the next `try_obtain`.
  std::chrono::milliseconds pause() const;
  /// Whether the result that it obtained is still what a new compile would give.
  bool is_current() const;

 private:
  Query query(std::function<std::optional<std::string>()> make);
  std::chrono::milliseconds waited() const;

  WorkerRequest request_;
  std::shared_ptr<Tiers> cache_ = tiers_of(request_.job);
  std::shared_ptr<Task> task_;
  CodeData code_;
  std::optional<std::string> variant_;
  std::optional<std::chrono::steady_clock::time_point> first_try_;
};

}  // namespace kiln::detail
