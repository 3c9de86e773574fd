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

  /// Settles `ticket` at once on a hit or an error, and else queues it.
  void submit(const Job& job, int priority, const std::shared_ptr<Ticket>& ticket);
  /// `wait` returns only once all of these have been dropped.
  std::shared_ptr<void> make_pending();
  void wait();
  void close();

  const ServiceOptions& options() const { return options_; }
  ServiceCounters counters() const;

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  struct Request {
    std::shared_ptr<Ticket> ticket;
    Clock::time_point joined;
    bool is_late =
        false;  ///< It joined a run, which may have read a header that has since changed.
  };

  /// Equal requests. It is in the queue, deferred or running.
  struct Group {
    std::unique_ptr<Work> work;
    Digest identity;
    int priority = 0;
    std::uint64_t number = 0;
    std::vector<Request> requests{};
    bool is_running = false;
  };

  struct Sooner {
    bool operator()(const Group* left, const Group* right) const {
      return std::pair{right->priority, left->number} < std::pair{left->priority, right->number};
    }
  };

  void enqueue(std::unique_ptr<Work> work, int priority, const std::shared_ptr<Ticket>& ticket);
  void wake_or_add_thread();
  void serve();
  /// Null once this thread should leave.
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
  std::set<Group*, Sooner> queue_;
  std::multimap<Clock::time_point, Group*> deferred_;  ///< Someone else holds their leases.
  std::vector<std::condition_variable*>
      idle_;  ///< The latest is woken first, so the rest can leave.
  std::uint64_t next_number_ = 0;
  int max_workers_ = 0;
  int threads_ = 0;  ///< With those that are leaving.
  std::size_t pending_ = 0;
  ServiceCounters counters_;
  bool is_closed_ = false;
};

}  // namespace kiln::detail
