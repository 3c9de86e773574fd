#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>

#include <csignal>

#include "helpers/service_test.hpp"
#include "service/resources.hpp"

namespace kiln::test {
namespace {

using Workers = ServiceTest;

TEST_F(Workers, AJobThatGotNoThreadCanBeAskedForAgain) {
  SKIP_UNDER_SANITIZER("it has its own ideas of stacks");
  const auto set_default_stack = [](std::size_t bytes) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, bytes);
    pthread_setattr_default_np(&attributes);
  };
  const CompileService fresh;
  set_default_stack(std::size_t{1} << 60);
  const CodeFuture refused = fresh.compile(small(1));
  set_default_stack(8 << 20);
  EXPECT_ERROR(WorkerError, "cannot start a thread", refused.get());
  const CodeFuture again = fresh.compile(small(1));
  ASSERT_TRUE(again.wait_for(60s));
  EXPECT_THAT(signatures(again.get()), ElementsAre("k1(int*)"));
}

TEST_F(Workers, ACrashFailsOnlyItsOwnJob) {
  const CompileService service{{.max_workers = 2}};
  int runs = 0;
  for (const auto& [signal, message] :
       {std::pair{SIGABRT, "crashed with signal 6"}, {SIGKILL, "ran out of memory"}}) {
    const CodeFuture victim = service.compile(endless(signal));
    ASSERT_TRUE(has_started(++runs));
    const std::vector<int> before = workers();
    for (const int worker : before) {  // An idle one's end is no job's fault.
      ::kill(worker, signal);
    }
    EXPECT_ERROR(WorkerError, message, victim.get());
    for (const CodeFuture& other : service.submit({small(signal), small(signal + 100)})) {
      EXPECT_EQ(other.get().kernels().size(), 1);
      ++runs;
    }
  }
}

TEST_F(Workers, AJobOutlivesTheHelper) {
  const CompileService service{{.max_workers = 1}};
  const CodeFuture future = service.compile(endless());
  ASSERT_TRUE(has_started(1));
  const int worker = workers().at(0);
  ::kill(children_of(::getpid()).at(0), SIGKILL);
  EXPECT_TRUE(has_started(2));
  EXPECT_TRUE(eventually([&] { return !is_alive(worker); }));
  EXPECT_TRUE(future.cancel());
  service.close();
  EXPECT_TRUE(fs::is_empty(scratch.path()));
}

TEST_F(Workers, OneThatHangsIsStoppedAtTheLimit) {
  const CompileService service{{.max_workers = 1}};
  service.compile(small(1)).get();
  const int worker = workers().at(0);
  ::kill(worker, SIGSTOP);
  const CodeFuture frozen = service.compile(small(2), CodeType::cubin, {}, {.time_limit = 100ms});
  const CodeFuture busy = service.compile(endless(), CodeType::cubin, {}, {.time_limit = 300ms});
  EXPECT_EQ(service.compile(small(3)).get().kernels().size(), 1);
  EXPECT_ERROR(TimeLimitError, "time limit of 0.1 s", frozen.get());
  EXPECT_ERROR(TimeLimitError, "k.cu was stopped", busy.get());
  EXPECT_FALSE(is_alive(worker));
}

TEST_F(Workers, OneThatOutgrowsItsMemoryFailsOnlyItsOwnJob) {
  std::string bomb = "#define A0 1,\n";
  for (int level = 1; level <= 30; ++level) {
    bomb += fmt::format("#define A{0} A{1} A{1}\n", level, level - 1);
  }
  const auto futures = CompileService{{.max_workers = 1, .max_worker_memory = 200 << 20}}.submit(
      {program(bomb + "__device__ int many[] = {A30};"), small(1)});
  EXPECT_ERROR(WorkerError, "out of memory: its limit is 200 MiB", futures[0].get());
  EXPECT_EQ(futures[1].get().kernels().size(), 1);
}

TEST_F(Workers, IdleOnesLeaveAndNewOnesCome) {
  const CompileService service{{.max_workers = 2, .idle_time = 50ms}};
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(service.compile(small(round)).get().origin(), miss);
    EXPECT_TRUE(eventually([] { return children_of(::getpid()).empty(); }));
    EXPECT_EQ(service.counters().workers, 0);
    EXPECT_TRUE(fs::is_empty(scratch.path()));
  }
}

TEST_F(Workers, ClosingCancelsAllAndLeavesNothing) {
  const CompileService service{{.max_workers = 2}};
  const auto futures = service.submit({endless(1), endless(2), endless(3)});
  ASSERT_TRUE(has_started(2));
  const std::vector<int> started = workers();
  service.close();
  EXPECT_EQ(started.size(), 2);
  EXPECT_TRUE(std::ranges::none_of(started, is_alive));
  EXPECT_THAT(children_of(::getpid()), IsEmpty());
  EXPECT_ERROR(CancelledError, "closed", futures[0].get());
  EXPECT_ERROR(CancelledError, "closed", futures[2].get());
  EXPECT_ERROR(CancelledError, "closed", service.compile(small(1)).get());
}

TEST_F(Workers, NoneOutlivesAKilledHost) {
  const std::string file = quoted(tree.write("k.cu", test_data("endless.cu")));
  auto host = std::make_unique<Background>("kiln compile --arch sm_90 -j 2 " + file);
  ASSERT_TRUE(eventually([&] { return !workers(host->id()).empty(); }));
  const std::array family{children_of(host->id()).at(0), workers(host->id()).at(0)};
  host.reset();
  EXPECT_TRUE(eventually([&] { return std::ranges::none_of(family, is_alive); }));
  EXPECT_TRUE(fs::is_empty(scratch.path()));
}

TEST_F(Workers, TheHostsChildrenSignalsAndPipesAreUndisturbed) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const pid_t child = ::fork();
  if (child == 0) {
    ::_exit(42);
  }
  {
    const CompileService service;
    service.compile(small(1)).get();
    ::close(ends[1]);
    char byte = 0;
    EXPECT_EQ(::read(ends[0], &byte, 1), 0);
    ::close(ends[0]);
    EXPECT_NE(::getpgid(workers().at(0)), ::getpgrp());
  }
  int status = 0;
  EXPECT_EQ(::waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), 42);
  EXPECT_EQ(std::signal(SIGPIPE, SIG_DFL), SIG_DFL);

  EXPECT_EQ(std::signal(SIGCHLD, SIG_IGN), SIG_DFL);
  EXPECT_EQ(CompileService{}.compile(small(2)).get().origin(), miss);
  EXPECT_EQ(std::signal(SIGCHLD, SIG_DFL), SIG_IGN);
}

TEST_F(Workers, AForkedChildIsToldToMakeItsOwnAndHarmsNothing) {
  auto service = std::make_unique<CompileService>();
  service->compile(small(1)).get();
  const std::vector<int> before = workers();
  const pid_t child = ::fork();
  if (child == 0) {
    try {
      service->compile(small(2));
    } catch (const Error&) {
      service.reset();
      ::_exit(7);
    }
    ::_exit(1);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 7);
  EXPECT_EQ(service->compile(small(3)).get().origin(), miss);
  EXPECT_TRUE(is_alive(before.at(0)));
}

TEST_F(Workers, WithNoHelperThreadsServeAfterOneWarning) {
  for (const fs::path& helper : {tree / "absent", fs::path{"/bin/true"}}) {
    const CapturedLog warnings{LogLevel::warning};
    options.cache = Cache::none();
    const CompileService service{{.max_workers = 2, .helper = helper}};
    for (const CodeFuture& future : service.submit({small(1), small(2), small(3)})) {
      EXPECT_EQ(future.get().kernels().size(), 1);
    }
    EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr(helper.native())));
    EXPECT_THAT(children_of(::getpid()), IsEmpty());
  }
}

TEST_F(Workers, TheirNumberFollowsTheCoresThatThisThreadMayUse) {
  cpu_set_t before;
  cpu_set_t one{};
  ::sched_getaffinity(0, sizeof before, &before);
  CPU_SET(static_cast<std::size_t>(::sched_getcpu()), &one);
  ::sched_setaffinity(0, sizeof one, &one);
  const CompileService service;
  service.submit({small(1), small(2), small(3)});
  EXPECT_EQ(service.counters().workers, 1);
  ::sched_setaffinity(0, sizeof before, &before);
}

TEST_F(Workers, TheirNumberFollowsTheLimitsOfControlGroups) {
  const auto count = [&] { return detail::affordable_workers(tree.path()); };
  const int cores = count();
  const int two = std::min(cores, 2);
  tree.write("proc/meminfo", "MemTotal: 99999999 kB\nMemAvailable: 600000 kB\n");
  EXPECT_EQ(count(), 1);
  tree.write("proc/meminfo", "MemAvailable: 999999999 kB\n");
  tree.write("proc/self/cgroup", "0::/jobs/7\n");
  tree.write("sys/fs/cgroup/jobs/7/cpu.max", "max 100000\n");
  tree.write("sys/fs/cgroup/jobs/7/memory.max", "max\n");
  EXPECT_EQ(count(), cores);
  tree.write("sys/fs/cgroup/jobs/cpu.max", "100000 100000\n");
  EXPECT_EQ(count(), 1);
  tree.write("sys/fs/cgroup/jobs/cpu.max", "150000 100000\n");
  EXPECT_EQ(count(), two);
  tree.write("sys/fs/cgroup/jobs/memory.max", "2000000000\n");
  tree.write("sys/fs/cgroup/jobs/memory.current", "1900000000\n");
  EXPECT_EQ(count(), 1);
  tree.write("sys/fs/cgroup/jobs/memory.stat", "anon 5\ninactive_file 1000000000\n");
  EXPECT_EQ(count(), two);

  tree.write("proc/self/cgroup", "3:memory:/old\n");
  tree.write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "2000000000\n");
  tree.write("sys/fs/cgroup/memory/old/memory.usage_in_bytes", "1900000000\n");
  EXPECT_EQ(count(), 1);
  tree.write("sys/fs/cgroup/memory/old/memory.stat",
             "inactive_file 0\nactive_file 0\ntotal_inactive_file 600000000\ntotal_active_file "
             "600000000\n");
  EXPECT_EQ(count(), two);

  tree.write("proc/self/cgroup", "4:cpu,cpuacct:/old\n");
  tree.write("sys/fs/cgroup/cpu/old/cpu.cfs_period_us", "100000\n");
  tree.write("sys/fs/cgroup/cpu/old/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(count(), cores);
  tree.write("sys/fs/cgroup/cpu/old/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(count(), 1);
}

}  // namespace
}  // namespace kiln::test
