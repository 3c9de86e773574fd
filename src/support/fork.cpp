#include "support/fork.hpp"

#include <pthread.h>

#include <array>
#include <chrono>
#include <thread>

#include "support/fail.hpp"
#include "support/shards.hpp"

namespace kiln::detail {
namespace {

using namespace std::chrono_literals;

struct alignas(64) DelayShard {
  std::atomic<int> threads{0};
};

std::array<DelayShard, shard_count> delay_shards;
std::atomic<int> forks_under_way{0};
std::atomic<unsigned> generation{0};
thread_local int delay_depth = 0;

int own_delays_in(std::size_t shard) { return shard == thread_shard() && delay_depth > 0 ? 1 : 0; }

// The wait has an end because the forking thread may hold what the others need, such as the GIL.
void before_fork() {
  ++forks_under_way;
  const auto deadline = std::chrono::steady_clock::now() + 1s;
  for (std::size_t shard = 0; shard < shard_count; ++shard) {
    while (delay_shards[shard].threads > own_delays_in(shard) &&
           std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(50us);
    }
  }
}

void after_fork_in_parent() { --forks_under_way; }

void after_fork_in_child() {
  ++generation;
  forks_under_way = 0;
  for (std::size_t shard = 0; shard < shard_count; ++shard) {
    delay_shards[shard].threads = own_delays_in(shard);
  }
}

[[gnu::constructor]] void watch_for_forks() {
  ::pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

}  // namespace

unsigned fork_generation() noexcept { return generation.load(std::memory_order_relaxed); }

void on_fork(void (*handler)()) { ::pthread_atfork(nullptr, nullptr, handler); }

void fail_after_fork(std::string_view activity) {
  fail<Error>(
      "this process was forked while another thread was {}, and cannot take that over; fork before "
      "or after, or start a new program, as Python's \"spawn\" does",
      activity);
}

void ForkDelay::begin() noexcept {
  if (delay_depth++ > 0) {
    return;
  }
  std::atomic<int>& threads = delay_shards[thread_shard()].threads;
  for (++threads; forks_under_way > 0; ++threads) {
    --threads;
    std::this_thread::sleep_for(200us);
  }
}

void ForkDelay::end() noexcept {
  if (--delay_depth == 0) {
    --delay_shards[thread_shard()].threads;
  }
}

// As a thread ends, its C++ objects are destroyed first. Then the destructors of its keys run, in
// rounds, so a key whose destructor sets its value again comes after all the others.
void ForkDelay::extend_to_thread_end() noexcept {
  thread_local pthread_key_t key;
  struct ThreadExitHook {
    static void destroy_key(void* round) {
      if (round == &key) {
        ::pthread_setspecific(key, &delay_depth);
      } else {
        ::pthread_key_delete(key);
        end();
      }
    }

    ~ThreadExitHook() {
      if (::pthread_key_create(&key, destroy_key) == 0) {
        begin();
        ::pthread_setspecific(key, &key);
      }
    }
  };
  thread_local const ThreadExitHook hook;
}

void LongMutex::lock() {
  if (const unsigned now = fork_generation(); generation_ != now) {
    if (users_ > 0 && generation_ != now) {  // Another thread here may just have adopted it.
      fail_after_fork("using the same object of Kiln's");
    }
    generation_ = now;
  }
  ++users_;
  mutex_.lock();
}

void LongMutex::unlock() noexcept {
  mutex_.unlock();
  --users_;
}

void Mutex::lock() {
  const ForkDelay unless_it_throws;
  mutex_.lock();
  ForkDelay::begin();
}

void Mutex::unlock() noexcept {
  mutex_.unlock();
  ForkDelay::end();
}

}  // namespace kiln::detail
