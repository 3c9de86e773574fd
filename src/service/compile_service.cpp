#include "kiln/compile_service.hpp"

#include <algorithm>

#include "service/scheduler.hpp"
#include "support/immortal.hpp"

namespace kiln {

using namespace detail;

namespace {

/// Checks that `time` is at least `least`, and caps it so that it can be added to a clock.
std::chrono::milliseconds checked(std::chrono::milliseconds time, std::string_view name,
                                  std::int64_t least) {
  if (time.count() < least) {
    fail("{} is {} ms, but must be {} or more", name, time.count(), least);
  }
  return std::min<std::chrono::milliseconds>(time, std::chrono::years{100});
}

ServiceOptions checked(ServiceOptions options) {
  if (options.max_workers < 0) {
    fail("max_workers is {}, but must be 1 or more, or 0 to follow the machine",
         options.max_workers);
  }
  options.idle_time = checked(options.idle_time, "idle_time", 0);
  options.time_limit = checked(options.time_limit, "time_limit", 1);
  options.helper = options.helper.empty() ? options.helper : fs::absolute(options.helper);
  return options;
}

/// In a forked child, a scheduler's destructor would wait for threads that are not there.
void leave_to_parent(std::shared_ptr<Scheduler> scheduler) {
  struct Left {
    Mutex mutex;
    std::vector<std::shared_ptr<Scheduler>> schedulers;
  };
  Left& left = immortal<Left>();
  const std::scoped_lock lock{left.mutex};
  left.schedulers.push_back(std::move(scheduler));
}

}  // namespace

/// The scheduler's threads hold the scheduler, so what closes it must be another object.
class detail::ServiceState {
 public:
  explicit ServiceState(ServiceOptions options)
      : scheduler_{std::make_shared<Scheduler>(checked(std::move(options)))} {}
  ServiceState(const ServiceState&) = delete;
  ServiceState& operator=(const ServiceState&) = delete;
  ~ServiceState() {
    close();
    if (owner_ != process_id()) {
      leave_to_parent(std::move(scheduler_));
    }
  }

  Scheduler& scheduler() const {
    check_not_forked(owner_);
    return *scheduler_;
  }

  void close() const {
    if (owner_ == process_id()) {
      scheduler_->close();
    }
  }

 private:
  std::shared_ptr<Scheduler> scheduler_;
  int owner_ = process_id();
};

CompileService::CompileService(ServiceOptions options)
    : state_{std::make_shared<ServiceState>(std::move(options))} {}

CodeFuture CompileService::compile(const Program& program, CodeType type,
                                   const std::vector<std::string>& name_expressions,
                                   const JobOptions& options) const {
  return submit({Job{program, type, name_expressions}}, options).front();
}

CodeFuture CompileService::link(const Linker& linker, CodeType type,
                                const JobOptions& options) const {
  return submit({Job{linker, type}}, options).front();
}

std::vector<CodeFuture> CompileService::submit(const std::vector<Job>& batch,
                                               const JobOptions& options) const {
  Scheduler& scheduler = state_->scheduler();
  const auto time_limit =
      checked(options.time_limit.value_or(scheduler.options().time_limit), "time_limit", 1);
  const auto meter = options.on_progress
                         ? std::make_shared<ProgressMeter>(batch.size(), options.on_progress)
                         : nullptr;
  const std::shared_ptr<void> pending = scheduler.make_pending();
  std::vector<CodeFuture> futures;
  futures.reserve(batch.size());
  for (const Job& job : batch) {
    const auto future = std::make_shared<FutureState>(
        FutureState::Options{time_limit, meter, futures.size(), pending});
    futures.push_back(Access::make<CodeFuture>(future, state_.owner()));
    scheduler.submit(job, options.priority, future);
  }
  return futures;
}

void CompileService::wait() const { state_->scheduler().wait(); }

void CompileService::close() const { state_->close(); }

ServiceCounters CompileService::counters() const { return state_->scheduler().counters(); }

}  // namespace kiln
