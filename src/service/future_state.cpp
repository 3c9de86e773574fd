#include "service/future_state.hpp"

#include <algorithm>

#include "kiln/detail/interrupt.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"
#include "support/log.hpp"

namespace kiln {

using namespace detail;
using namespace std::chrono_literals;

namespace {

/// Longer than anyone waits, and short enough to add to a clock.
constexpr std::chrono::milliseconds forever = std::chrono::years{100};

void call_back(const std::function<void()>& callback) noexcept {
  try {
    callback();
  } catch (const std::exception& error) {
    log(LogLevel::warning, "a callback of the compile service threw: {}", error.what());
  } catch (...) {
    log(LogLevel::warning, "a callback of the compile service threw");
  }
}

}  // namespace

void detail::check_not_forked(int owner) {
  if (owner != process_id()) {
    fail<Error>("this CompileService is that of the process that forked this one; make a new one");
  }
}

void ProgressMeter::count(std::size_t index, const Outcome& outcome) noexcept {
  const auto* const code = std::get_if<ObjectCode>(&outcome);
  const std::scoped_lock lock{mutex_};
  ++progress_.done;
  progress_.cached += code != nullptr && code->origin() != CacheOrigin::miss ? 1 : 0;
  progress_.failed += code == nullptr ? 1 : 0;
  progress_.latest = index;
  call_back([this] { callback_(Progress{progress_}); });
}

bool FutureState::settle(const Outcome& outcome) noexcept {
  if (!is_open_.exchange(false)) {
    return false;
  }
  const std::shared_ptr<void> pending = std::move(options_.pending);
  if (const auto meter = std::move(options_.meter)) {
    meter->count(options_.index, outcome);
  }
  std::unique_lock lock{mutex_};
  outcome_ = outcome;
  is_settled_ = true;
  const auto callbacks = std::move(callbacks_);
  lock.unlock();
  settled_.notify_all();
  std::ranges::for_each(callbacks, call_back);
  return true;
}

bool FutureState::cancel(std::string_view reason) noexcept {
  return is_open() && owner_ == process_id() &&
         settle(std::make_exception_ptr(CancelledError{std::string{reason}}));
}

const Outcome* FutureState::wait_for(std::chrono::milliseconds time) const {
  const auto deadline = std::chrono::steady_clock::now() + std::clamp(time, {}, forever);
  while (!is_settled_) {
    check_not_forked(owner_);
    check_interrupt();
    const auto until = std::min(deadline, std::chrono::steady_clock::now() + 100ms);
    std::unique_lock lock{mutex_};
    if (!settled_.wait_until(lock, until, [&] { return is_settled_.load(); }) &&
        until == deadline) {
      return nullptr;
    }
  }
  return outcome_ ? &*outcome_ : nullptr;
}

void FutureState::on_done(std::function<void()> callback) {
  if (!is_settled_) {
    check_not_forked(owner_);
    const std::scoped_lock lock{mutex_};
    if (!is_settled_) {
      callbacks_.push_back(std::move(callback));
      return;
    }
  }
  call_back(callback);
}

ObjectCode CodeFuture::get() const {
  wait();
  const Outcome& outcome = *state_->wait_for({});
  if (const auto* const error = std::get_if<std::exception_ptr>(&outcome)) {
    std::rethrow_exception(*error);
  }
  return std::get<ObjectCode>(outcome);
}

bool CodeFuture::done() const { return wait_for({}); }

void CodeFuture::wait() const { wait_for(forever); }

// The copy keeps a forked child from destroying a condition that this thread waits on.
bool CodeFuture::wait_for(std::chrono::milliseconds time) const {
  const std::shared_ptr<FutureState> future =
      state_.owner();  // NOLINT(performance-unnecessary-copy-initialization)
  return future->wait_for(time) != nullptr;
}

bool CodeFuture::cancel() const { return state_->cancel("the job was cancelled"); }

// The callback keeps the service alive, so that a job with one is run though nothing else is held.
void CodeFuture::on_done(std::function<void(const CodeFuture&)> callback) const {
  if (!callback) {
    fail("on_done was given an empty function");
  }
  state_->on_done([future = *this, callback = std::move(callback)] { callback(future); });
}

}  // namespace kiln
