#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <variant>

#include "kiln/compile_service.hpp"
#include "support/thread.hpp"

namespace kiln::detail {

using Outcome = std::variant<std::exception_ptr, ObjectCode>;

/// Tells a batch's callback how far it has got.
class ProgressMeter {
 public:
  ProgressMeter(std::size_t total, std::function<void(const Progress&)> callback)
      : callback_{std::move(callback)}, progress_{.total = total} {}

  void count(std::size_t index, const Outcome& outcome) noexcept;

 private:
  std::function<void(const Progress&)> callback_;
  std::recursive_mutex mutex_;  // The callback may cancel the rest.
  Progress progress_;
};

/// The shared state behind the `CodeFuture`s of one request. Equal requests have one each.
class FutureState {
 public:
  struct Options {
    std::chrono::milliseconds time_limit;
    std::shared_ptr<ProgressMeter> meter;  ///< May be null.
    std::size_t index = 0;
    std::shared_ptr<void> pending;  ///< The batch's token, dropped once the callbacks have run.
  };

  explicit FutureState(Options options) : options_{std::move(options)} {}

  /// Sets the outcome. Only the first call counts, and returns true. It runs callbacks, so hold no
  /// lock.
  bool settle(const Outcome& outcome) noexcept;
  bool cancel(std::string_view reason) noexcept;
  bool is_open() const { return is_open_; }
  std::chrono::milliseconds time_limit() const { return options_.time_limit; }

  /// Null if it is not done in time.
  const Outcome* wait_for(std::chrono::milliseconds time) const;
  void on_done(std::function<void()> callback);

 private:
  Options options_;
  int owner_ = process_id();
  std::atomic<bool> is_open_{true};
  std::atomic<bool> is_settled_{false};  ///< Whether `outcome_` may be read without the lock.
  mutable std::mutex mutex_;
  mutable std::condition_variable settled_;
  std::optional<Outcome> outcome_;
  std::vector<std::function<void()>> callbacks_;
};

/// Throws `Error` in a process that was forked from `owner`, as no thread there does any work.
void check_not_forked(int owner);

}  // namespace kiln::detail
