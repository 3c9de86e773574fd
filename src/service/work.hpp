#pragma once

#include "service/runner.hpp"
#include "service/ticket.hpp"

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
  std::optional<ObjectCode> find_nearby();
  /// Nothing while someone else is making it. `run` is called if no cache has it.
  std::optional<ObjectCode> try_obtain(
      const std::function<Product(const Order&, const Task&)>& run);
  /// How long to leave it before the next try.
  std::chrono::milliseconds pause() const;
  /// Whether the result that it obtained is still what a new compile would give.
  bool is_current() const;

 private:
  Query query(std::function<std::optional<std::string>()> make);
  std::chrono::milliseconds waited() const;

  Order order_;
  std::shared_ptr<Tiers> cache_ = tiers_of(order_.job);
  std::shared_ptr<Task> task_;
  CodeData code_;
  std::optional<std::string> variant_;
  std::optional<std::chrono::steady_clock::time_point> first_try_;
};

}  // namespace kiln::detail
