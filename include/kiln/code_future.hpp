#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <chrono>
#include <functional>
#include <memory>

#include "kiln/detail/export.hpp"
#include "kiln/detail/shared.hpp"
#include "kiln/object_code.hpp"

namespace kiln {

namespace detail {
class FutureState;
}

/// The result of a job of a `CompileService`, which it keeps alive. Copies share it, and any thread
/// may use it.
class KILN_API CodeFuture {
 public:
  /// Waits. Throws what the compile or link threw, or `CancelledError` or `WorkerError`.
  ObjectCode get() const;

  bool done() const;
  void wait() const;
  /// Whether it is done.
  bool wait_for(std::chrono::milliseconds time) const;

  /// Ends the job even if it is running, unless an equal request still wants it. False if it was
  /// done already.
  bool cancel() const;

  /// Calls `callback` once it is done: now, or on the thread that finishes it. A callback may
  /// submit jobs, but must not wait for them. What it throws is logged.
  void on_done(std::function<void(const CodeFuture&)> callback) const;

 private:
  friend detail::Access;
  CodeFuture(std::shared_ptr<detail::FutureState> state, std::shared_ptr<void> service)
      : state_{std::move(state)}, service_{std::move(service)} {}

  detail::Shared<detail::FutureState> state_;
  std::shared_ptr<void> service_;
};

}  // namespace kiln

#endif
