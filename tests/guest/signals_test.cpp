// NVRTC meddles with signals once in a process, so each of these starts a new one.

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <thread>

#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

std::atomic<int> signals_seen{0};

void count_signals() {
  struct sigaction action{};
  action.sa_sigaction = [](int, siginfo_t*, void*) { ++signals_seen; };
  action.sa_flags = SA_SIGINFO;
  for (const int number : {SIGINT, SIGTERM, SIGXFSZ}) {
    ::sigaction(number, &action, nullptr);
  }
}

std::string describe_signals() {
  std::string text;
  sigset_t blocked{};
  ::pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  for (int number = 1; number < 32; ++number) {
    struct sigaction action{};
    ::sigaction(number, nullptr, &action);
    text += fmt::format("{} {} {} {} {}\n", number, reinterpret_cast<void*>(action.sa_handler),
                        action.sa_flags & (SA_SIGINFO | SA_RESTART | SA_ONSTACK),
                        ::sigismember(&action.sa_mask, number), ::sigismember(&blocked, number));
  }
  return text;
}

[[noreturn]] void compare_after_all_kinds_of_work() {
  count_signals();
  const std::string before = describe_signals();
  const std::string source = "__global__ void k(int* x) { *x = 1; }";
  Linker{{compile(source, CodeType::ltoir)}, {.arch = "sm_90"}}.link();
  CompileService{}.compile(Program{source, {.arch = "sm_90"}}).get();
  std::_Exit(describe_signals() == before ? 0 : 1);
}

TEST(Signals, EveryCallLeavesHandlersFlagsAndMasksAsTheyWere) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(compare_after_all_kinds_of_work(), ::testing::ExitedWithCode(0), "");
}

[[noreturn]] void signal_the_first_compile() {
  count_signals();
  set_log_level(LogLevel::debug);
  set_log_handler([](LogLevel, std::string_view message) {
    if (message.starts_with("running NVRTC") && signals_seen == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds{100});
      ::kill(::getpid(), SIGINT);
      ::kill(::getpid(), SIGTERM);
    }
  });
  compile("#include <cuda/std/complex>\n__global__ void k() {}");
  std::_Exit(100 + signals_seen);
}

TEST(Signals, ThoseDuringTheFirstCompileReachTheHost) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(signal_the_first_compile(), ::testing::ExitedWithCode(102), "");
}

TEST(Signals, ACompileLogsOnTheCallersThread) {
  std::vector<std::thread::id> threads;
  const CapturedLog restores_the_log;
  set_log_handler(
      [&](LogLevel, std::string_view) { threads.push_back(std::this_thread::get_id()); });
  compile("__global__ void k() {}");
  EXPECT_THAT(threads, ::testing::AllOf(::testing::SizeIs(::testing::Gt(1)),
                                        ::testing::Each(std::this_thread::get_id())));
}

}  // namespace
}  // namespace kiln::test
