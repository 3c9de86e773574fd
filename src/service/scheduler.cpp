#include "service/scheduler.hpp"

#include <algorithm>

#include "service/resources.hpp"

namespace kiln::detail {
namespace {

constexpr std::string_view closed = "the job was cancelled, as its CompileService was closed";

/// The scheduler that this thread serves. A callback may close it, or drop its last handle.
thread_local const Scheduler* served = nullptr;

}  // namespace

void Scheduler::submit(const Job& job, int priority, const std::shared_ptr<FutureState>& future) {
  Lock lock{mutex_};
  ++counters_.submitted;
  const bool is_closed = is_closed_;
  lock.unlock();
  try {
    if (is_closed) {
      throw CancelledError{std::string{closed}};
    }
    auto work = std::make_unique<Work>(job);
    if (const auto code = work->find_local()) {
      future->settle(*code);
    } else {
      enqueue(std::move(work), priority, future);
    }
  } catch (const std::exception&) {
    future->settle(std::current_exception());
  }
}

void Scheduler::enqueue(std::unique_ptr<Work> work, int priority,
                        const std::shared_ptr<FutureState>& future) {
  const Digest identity = work->identity();
  const Lock lock{mutex_};
  if (is_closed_) {
    throw CancelledError{std::string{closed}};
  }
  if (!groups_.contains(identity)) {
    wake_or_add_thread();  // First, so that a job which gets no thread is not left in the queue.
  }
  const auto [entry, is_new] = groups_.try_emplace(identity);
  Group& group = entry->second;
  if (is_new) {
    group = {std::move(work), identity, priority, next_number_++};
  }
  group.requests.push_back({future, Clock::now(), group.is_running});
  counters_.shared += is_new ? 0 : 1;
  const bool is_queued = is_new || queue_.erase(&group) > 0;
  group.priority = std::max(group.priority, priority);
  if (is_queued) {
    queue_.insert(&group);
  }
}

void Scheduler::wake_or_add_thread() {
  if (!idle_.empty()) {
    idle_.back()->notify_one();
    idle_.pop_back();
    return;
  }
  if (counters_.workers == 0) {
    max_workers_ = options_.max_workers > 0 ? options_.max_workers : affordable_workers();
  }
  if (counters_.workers < max_workers_) {
    try {
      start_thread([self = shared_from_this()] { self->serve(); });
      ++counters_.workers;
      ++threads_;
    } catch (const std::system_error& error) {
      if (counters_.workers == 0) {
        fail<WorkerError>("cannot start a thread: {}", error.what());
      }
    }
  }
}

void Scheduler::serve() {
  served = this;
  {
    Runner runner{helper_};
    Lock lock{mutex_};
    while (Group* const group = take(lock)) {
      lock.unlock();
      run(*group, runner);
      lock.lock();
    }
    --counters_.workers;
  }
  const Lock lock{mutex_};
  --threads_;
  changed_.notify_all();
}

Scheduler::Group* Scheduler::take(Lock& lock) {
  const auto leave_at = Clock::now() + options_.idle_time;
  while (true) {
    while (!deferred_.empty() && (deferred_.begin()->first <= Clock::now() || is_closed_)) {
      queue_.insert(deferred_.extract(deferred_.begin()).mapped());
    }
    if (!queue_.empty()) {
      Group* const group = queue_.extract(queue_.begin()).value();
      group->is_running = true;
      if (!idle_.empty() && (!queue_.empty() || !deferred_.empty())) {
        wake_or_add_thread();  // This one may have been watching the deferred jobs.
      }
      return group;
    }
    if (is_closed_ || (deferred_.empty() && Clock::now() >= leave_at)) {
      return nullptr;
    }
    std::condition_variable wake;
    idle_.push_back(&wake);
    wake.wait_until(lock,
                    deferred_.empty() ? leave_at : Clock::time_point{deferred_.begin()->first});
    std::erase(idle_, &wake);
  }
}

void Scheduler::run(Group& group, Runner& runner) {
  const auto in_worker = [&](const WorkerRequest& request, const Task& task) {
    Lock lock{mutex_};
    ++counters_.runs;
    lock.unlock();
    return runner.run(request, task, [&, start = Clock::now()] { check_on(group, start); });
  };
  Outcome outcome;
  try {
    check_on(group, Clock::time_point::max());
    const std::optional<ObjectCode> code = group.work->try_obtain(in_worker);
    if (!code) {
      defer(group);
      return;
    }
    outcome = *code;
  } catch (const std::exception&) {
    outcome = std::current_exception();
  }
  finish(group, outcome);
}

void Scheduler::check_on(Group& group, Clock::time_point start) {
  Lock lock{mutex_};
  const std::vector<Request> requests = group.requests;
  lock.unlock();
  for (const auto& [future, joined, is_late] : requests) {
    if (const auto limit = future->time_limit();
        future->is_open() && Clock::now() - limit > std::max(start, joined)) {
      future->settle(std::make_exception_ptr(
          TimeLimitError{fmt::format("{} was stopped at its time limit of {} s", group.work->name(),
                                     std::chrono::duration<double>{limit}.count())}));
    }
  }
  if (std::ranges::none_of(requests, &FutureState::is_open, &Request::future)) {
    throw CancelledError{"no one wants the job any longer"};
  }
}

void Scheduler::defer(Group& group) {
  const Lock lock{mutex_};
  group.is_running = false;
  for (Request& request : group.requests) {
    request.is_late = false;
  }
  deferred_.emplace(Clock::now() + group.work->pause(), &group);
}

// A request that joined during the run shares its result only if that is still current. The others
// get a run of their own.
void Scheduler::finish(Group& group, const Outcome& outcome) {
  Lock lock{mutex_};
  const bool has_late = std::ranges::any_of(group.requests, &Request::is_late);
  const std::size_t known = group.requests.size();
  lock.unlock();
  const bool serves_late =
      has_late && std::holds_alternative<ObjectCode>(outcome) && group.work->is_current();

  lock.lock();
  std::vector<std::shared_ptr<FutureState>> served_now;
  std::vector<Request> requests = std::exchange(group.requests, {});
  for (std::size_t index = 0; index < requests.size(); ++index) {
    Request& request = requests[index];
    if (!request.is_late || (serves_late && index < known) || !request.future->is_open()) {
      served_now.push_back(std::move(request.future));
    } else {
      group.requests.push_back({std::move(request.future), request.joined});
    }
  }
  group.is_running = false;
  decltype(groups_)::node_type ended;  // It may own a cache, so it is destroyed unlocked.
  if (group.requests.empty()) {
    ended = groups_.extract(group.identity);
  } else {
    queue_.insert(&group);
  }
  lock.unlock();
  for (const auto& future : served_now) {
    future->settle(outcome);
  }
}

std::shared_ptr<void> Scheduler::make_pending() {
  const Lock lock{mutex_};
  ++pending_;
  return {this, [self = shared_from_this(), owner = process_id()](void* /*pointer*/) {
            if (owner != process_id()) {
              return;
            }
            const Lock again{self->mutex_};
            --self->pending_;
            self->changed_.notify_all();
          }};
}

void Scheduler::wait() {
  if (served == this) {
    fail("a callback cannot wait for its own CompileService");
  }
  Lock lock{mutex_};
  changed_.wait(lock, [&] { return pending_ == 0; });
}

void Scheduler::close() {
  Lock lock{mutex_};
  is_closed_ = true;
  std::vector<Request> requests;
  for (const auto& [identity, group] : groups_) {
    requests.insert(requests.end(), group.requests.begin(), group.requests.end());
  }
  for (std::condition_variable* const wake : std::exchange(idle_, {})) {
    wake->notify_one();
  }
  lock.unlock();
  for (const Request& request : requests) {
    request.future->cancel(closed);
  }
  lock.lock();
  changed_.wait(lock, [&] { return threads_ == 0 || served == this; });
}

ServiceCounters Scheduler::counters() const {
  const Lock lock{mutex_};
  return counters_;
}

}  // namespace kiln::detail
