#include <fmt/core.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <latch>
#include <random>
#include <thread>

#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

using namespace std::chrono_literals;

/// The child ends by `exit`, so all the destructors of static objects run.
pid_t start_child(const std::function<bool()>& work) {
  std::fflush(nullptr);
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(100);
    try {
      std::exit(work() ? 0 : 1);
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}\n", error.what());
      std::_Exit(2);
    }
  }
  return child;
}

int status_of(pid_t child) {
  int status = 0;
  ::waitpid(child, &status, 0);
  return status;
}

class Fork : public ::testing::Test {
 protected:
  Program numbered(int number) const {
    return Program{fmt::format("__global__ void k(int* x) {{ *x = {}; }}", number),
                   {.arch = "sm_90", .cache = cache}};
  }

  Linker linker_of(int number) const {
    const std::string ptx = fmt::format(
        ".version 8.0\n.target sm_90\n.address_size 64\n.entry k{}() {{ ret; }}", number);
    return Linker{{ObjectCode::from_ptx(ptx)}, {.arch = "sm_90", .cache = cache}};
  }

  TemporaryFolder folder;
  Cache cache{{.directory = folder.path()}};
};

TEST_F(Fork, AtTwoHundredRandomMomentsTheChildWorksAndEndsCleanly) {
  SKIP_UNDER_SANITIZER("a sanitizer does not support a fork among threads");
  std::optional<CompileService> service{ServiceOptions{.max_workers = 1}};
  std::atomic<int> latest{0};
  std::vector<std::jthread> threads;
  for (const auto& work : std::initializer_list<std::function<void()>>{
           [&] { numbered(++latest).compile(); }, [&] { linker_of(++latest).link(); },
           [&] { service->compile(numbered(++latest)).get(); }, [&] { numbered(0).compile(); }}) {
    threads.emplace_back([work](const std::stop_token& token) {
      for (std::mt19937 random; !token.stop_requested();) {
        work();
        std::this_thread::sleep_for(random() % 8 == 0 ? 300ms : 0ms);
      }
    });
  }

  std::mt19937 random{std::random_device{}()};
  for (int round = 0; round < 200; ++round) {
    std::this_thread::sleep_for(std::chrono::microseconds{random() % 20'000});
    const pid_t child = start_child([&] {
      service.reset();
      const ObjectCode code = round % 3 == 0   ? numbered(latest).compile()
                              : round % 3 == 1 ? linker_of(-round & 0xffffff).link()
                                               : numbered(0).compile();
      return code.kernels().size() == 1;
    });
    ASSERT_EQ(status_of(child), 0) << "in round " << round;
  }
}

TEST_F(Fork, InTheMiddleOfACompileTheChildHasAWorkerDoItsOwn) {
  SKIP_UNDER_SANITIZER("a sanitizer does not support a fork among threads");
  const CapturedLog log;
  const Program slow{"#include <cuda/std/complex>\n__global__ void k() {}", numbered(0).options()};
  const std::jthread compiler{[&] { slow.compile(); }};
  while (log.count("running NVRTC") == 0) {
    std::this_thread::sleep_for(10ms);
  }
  const auto work = [&] {
    set_log_handler(nullptr);
    try {
      slow.handle();
    } catch (const Error& error) {
      return std::string_view{error.what()}.find("forked") != std::string::npos &&
             slow.compile().kernels().size() == 1;
    }
    return false;
  };
  EXPECT_EQ(status_of(start_child(work)), 0);
}

// NVRTC has such a destructor, in which it takes a lock that its handler for `exit` wants.
TEST_F(Fork, WaitsForTheEndOfAThreadThatHasCompiled) {
  SKIP_UNDER_SANITIZER("a sanitizer does not support a fork among threads");
  enum class Phase : std::uint8_t { running, ending, ended };
  static std::atomic<Phase> phase;
  phase = Phase::running;
  pthread_key_t key{};
  ASSERT_EQ(::pthread_key_create(&key,
                                 [](void* /*value*/) {
                                   phase = Phase::ending;
                                   std::this_thread::sleep_for(100ms);
                                   phase = Phase::ended;
                                 }),
            0);
  const std::jthread compiler{[&] {
    numbered(1).handle();
    ::pthread_setspecific(key, &key);
  }};
  while (phase == Phase::running) {
    std::this_thread::sleep_for(1ms);
  }
  EXPECT_EQ(status_of(start_child([] { return phase == Phase::ended; })), 0);
  ::pthread_key_delete(key);
}

/// Holds up whoever asks for its lease, and who by then has those of all the nearer tiers.
struct StallingStore final : CacheStore {
  std::optional<std::string> load(const std::string& /*key*/) override { return std::nullopt; }
  void store(const std::string& /*key*/, std::string_view /*value*/) override {}
  std::optional<Lease> try_lease(const std::string& /*key*/) override {
    is_reached.count_down();
    std::this_thread::sleep_for(1h);
    return Lease{};
  }

  std::latch is_reached{1};
};

TEST_F(Fork, TheChildHoldsNoLeaseOfAParentThatDies) {
  std::array<int, 2> pipe{};
  ASSERT_EQ(::pipe(pipe.data()), 0);
  const pid_t holder = start_child([&] {
    const auto store = std::make_shared<StallingStore>();
    cache = Cache{{.directory = folder.path(), .stores = {store}}};
    std::thread{[&] { numbered(1).compile(); }}.detach();
    store->is_reached.wait();
    start_child([&] {
      char byte = 0;
      ::close(pipe[1]);
      std::_Exit(::read(pipe[0], &byte, 1) == 0 ? 0 : 1);
      return false;
    });
    return std::raise(SIGKILL) == 0;
  });
  ASSERT_EQ(status_of(holder), SIGKILL);
  // Waiting out a lease would take longer than a child may live.
  cache = Cache{{.directory = folder.path(), .max_wait = 1h}};
  EXPECT_EQ(status_of(start_child([&] { return numbered(1).compile().kernels().size() == 1; })), 0);
  ::close(pipe[0]);
  ::close(pipe[1]);
}

}  // namespace
}  // namespace kiln::test
