#include "support/large_stack.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <condition_variable>
#include <list>
#include <memory>

#include "kiln/detail/interrupt.hpp"
#include "support/fail.hpp"
#include "support/fork.hpp"
#include "support/limits.hpp"
#include "support/log.hpp"
#include "support/signals.hpp"

namespace kiln::detail {
namespace {

using namespace std::chrono_literals;

/// A stack costs only address space: a page takes memory once it is touched.
constexpr std::uint64_t largest_stack = std::uint64_t{4} << 30;
constexpr std::uint64_t smallest_stack = std::uint64_t{2} << 20;
constexpr std::size_t guard_size = std::size_t{1} << 20;

/// Where address space is limited, the host and the compiler's heap need it more.
std::size_t affordable_stack() {
  const std::uint64_t left = address_space_left();
  return left == no_limit
             ? largest_stack
             : std::clamp(left / 16, smallest_stack, largest_stack / 16) & ~(guard_size - 1);
}

class StackRun {
 public:
  explicit StackRun(std::function<void()> work) : work_{std::move(work)} {}
  StackRun(const StackRun&) = delete;
  StackRun& operator=(const StackRun&) = delete;

  ~StackRun() {
    if (has_started_ && generation_ == fork_generation()) {
      ::pthread_join(thread_, nullptr);
    }
    if (stack_ != MAP_FAILED) {
      ::munmap(stack_, guard_size + size_);
    }
  }

  /// False if the system has no thread to give.
  bool start() {
    stack_ = ::mmap(nullptr, guard_size + size_, PROT_NONE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack_ == MAP_FAILED) {
      return false;
    }
    char* const usable = static_cast<char*>(stack_) + guard_size;
    ::munlock(usable, size_);  // After `mlockall`, the next call would fill it.
    pthread_attr_t attributes;
    ::pthread_attr_init(&attributes);
    ::pthread_attr_setstack(&attributes, usable, size_);
    const BlockedSignals inherited;
    has_started_ = ::mprotect(usable, size_, PROT_READ | PROT_WRITE) == 0 &&
                   ::pthread_create(&thread_, &attributes, serve, this) == 0;
    ::pthread_attr_destroy(&attributes);
    return has_started_;
  }

  void wait() {
    for (bool is_last = false; !is_last;) {
      std::unique_lock lock{mutex_};
      changed_.wait_for(lock, 50ms, [&] { return is_done_ || !messages_.empty(); });
      is_last = is_done_;
      const auto messages = std::exchange(messages_, {});
      lock.unlock();
      for (const auto& [level, text] : messages) {
        log(level, "{}", text);
      }
      if (!is_last) {
        check_interrupt();
      }
    }
    if (error_) {
      std::rethrow_exception(error_);
    }
  }

  void abandon() { is_abandoned_ = true; }
  bool is_done() const { return is_done_; }

 private:
  static void* serve(void* self) {
    static_cast<StackRun*>(self)->run();
    return nullptr;
  }

  void run() {
    const LogHandler relay = [this](LogLevel level, std::string_view text) {
      const std::scoped_lock lock{mutex_};
      messages_.emplace_back(level, text);
      changed_.notify_one();
    };
    divert_log(&relay);
    try {
      const InterruptScope scope{[this] {
        if (is_abandoned_) {
          fail<CancelledError>("no one waits for it any longer");
        }
      }};
      work_();
    } catch (...) {
      error_ = std::current_exception();
    }
    divert_log(nullptr);
    const std::scoped_lock lock{mutex_};
    is_done_ = true;
    changed_.notify_one();
  }

  std::function<void()> work_;
  std::size_t size_ = affordable_stack();
  void* stack_ = MAP_FAILED;
  pthread_t thread_{};
  bool has_started_ = false;
  unsigned generation_ = fork_generation();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::pair<LogLevel, std::string>> messages_;
  std::exception_ptr error_;
  std::atomic<bool> is_done_{false};
  std::atomic<bool> is_abandoned_{false};
};

/// Joins an abandoned run when the calling thread ends. `exit` destroys its thread's own objects
/// first, and so joins before it unloads any compiler.
void join_later(std::unique_ptr<StackRun> run) {
  thread_local std::list<std::unique_ptr<StackRun>> abandoned;
  abandoned.remove_if([](const auto& earlier) { return earlier->is_done(); });
  run->abandon();
  abandoned.push_back(std::move(run));
}

}  // namespace

void run_on_large_stack(const std::function<void()>& work) {
  auto run = std::make_unique<StackRun>(work);
  if (!run->start()) {
    run.reset();
    static std::atomic_flag has_warned;
    log(has_warned.test_and_set() ? LogLevel::debug : LogLevel::warning,
        "there is no thread to compile on, so the caller's own stack must do");
    work();
    return;
  }
  try {
    run->wait();
  } catch (...) {
    if (!run->is_done()) {
      join_later(std::move(run));
    }
    throw;
  }
}

std::size_t stack_size() {
  thread_local std::size_t size = 0;  // For the main thread, finding it takes a read of /proc.
  if (pthread_attr_t attributes;
      size == 0 && ::pthread_getattr_np(::pthread_self(), &attributes) == 0) {
    ::pthread_attr_getstacksize(&attributes, &size);
    ::pthread_attr_destroy(&attributes);
  }
  return size != 0 ? size : smallest_stack;
}

}  // namespace kiln::detail
