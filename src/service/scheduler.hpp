#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "service/work.hpp"

namespace kiln::detail {

/// The queue of a `CompileService`, and a thread for each worker to take from it.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  explicit Scheduler(ServiceOptions options) : options_{std::move(options)} {}

  /// Settles `future` at once on a hit or an error, and else queues it.
  void submit(const Job& job, int priority, const std::shared_ptr<FutureState>& future);
  /// Returns a token for a batch. `wait` returns only once all tokens have been dropped.
  std::shared_ptr<void> make_pending();
  void wait();
  void close();

  const ServiceOptions& options() const { return options_; }
  ServiceCounters counters() const;

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  struct Request {
    std::shared_ptr<FutureState> future;
    Clock::time_point joined;
    /// It joined during a run, which may have read a header that has since changed.
    bool is_late = false;
  };

  /// Equal requests, which share one run. A group is in the queue, deferred or running.
  struct Group {
    std::unique_ptr<Work> work;
    Digest identity;
    int priority = 0;
    std::uint64_t number = 0;
    std::vector<Request> requests{};
    bool is_running = false;
  };

  /// Higher priority first, and then the order of arrival.
  struct QueueOrder {
    bool operator()(const Group* left, const Group* right) const {
      return std::pair{right->priority, left->number} < std::pair{left->priority, right->number};
    }
  };

  void enqueue(std::unique_ptr<Work> work, int priority,
               const std::shared_ptr<FutureState>& future);
  void wake_or_add_thread();
  void serve();
  /// Waits for the next group to run. Null once this thread should end.
  Group* take(Lock& lock);
  void run(Group& group, Runner& runner);
  /// Fails the requests that are out of time. Throws if none is left.
  void check_on(Group& group, Clock::time_point start);
  void finish(Group& group, const Outcome& outcome);
  void defer(Group& group);

  const ServiceOptions options_;
  HelperSource helper_{options_};

  mutable std::mutex mutex_;
  std::condition_variable changed_;  ///< Of `threads_` or `pending_`.
  std::map<Digest, Group> groups_;
  std::set<Group*, QueueOrder> queue_;
  std::multimap<Clock::time_point, Group*> deferred_;  ///< Someone else holds their leases.
  /// The threads that wait for work. The latest is woken first, so that the rest can time out.
  std::vector<std::condition_variable*> idle_;
  std::uint64_t next_number_ = 0;
  int max_workers_ = 0;
  int threads_ = 0;  ///< Including those that are ending.
  std::size_t pending_ = 0;
  ServiceCounters counters_;
  bool is_closed_ = false;
};

}  // namespace kiln::detail
