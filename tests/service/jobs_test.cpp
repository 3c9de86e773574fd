#include "helpers/service_test.hpp"

namespace kiln::test {
namespace {

using Service = ServiceTest;

TEST_F(Service, GivesWhatAPlainCompileAndLinkGive) {
  tree.write("first/scale.cuh", "#define SCALE (FACTOR * 2)");
  options.cache = Cache::none();
  options.defines = {"FACTOR=3"};
  options.headers = {{"other.cuh", "__device__ float other(float);"}};
  options.fast_math = true;
  const Program user = program(R"(#include <scale.cuh>
    #include "other.cuh"
    template <class T> __global__ void k(T* x) { int unused; *x = other(*x) / SCALE; })");
  const CompileService service;
  const auto futures = service.submit(
      {{user, CodeType::ltoir, {"k<float>"}},
       {program("__device__ float other(float x) { return x + 1; }"), CodeType::ltoir},
       {user, CodeType::ptx, {"k<double>"}}});
  EXPECT_EQ(futures[2].get(), user.compile(CodeType::ptx, {"k<double>"}));
  EXPECT_THAT(futures[2].get().log(), HasSubstr("unused"));

  const Linker linker{{futures[0].get(), futures[1].get()},
                      {.arch = "sm_90", .kernels_used = {"k<float>"}, .cache = Cache::none()}};
  EXPECT_EQ(service.link(linker).get(), linker.link());
  EXPECT_THAT(signatures(linker.link()), ElementsAre("k<float>(float*)"));

  const Program ptx{std::string{small(1).compile(CodeType::ptx).text()}, SourceType::ptx, options};
  EXPECT_EQ(service.compile(ptx).get(), ptx.compile());
  EXPECT_EQ(log.count("uses threads"), 0);
}

TEST_F(Service, ErrorsComeThroughTheFutureWhole) {
  const CompileService service;
  const Program broken = program("\n__global__ void k() { oops; } // caf\xe9");
  const auto caught = [](const auto& call) {
    try {
      call();
    } catch (const CompileError& error) {
      return std::tuple{std::string{error.what()}, error.log(), error.options(),
                        error.diagnostics()};
    }
    throw std::logic_error{"it compiled"};
  };
  EXPECT_EQ(caught([&] { service.compile(broken).get(); }), caught([&] { broken.compile(); }));

  const ObjectCode needy = program("__device__ int f(); __global__ void k(int* x) { *x = f(); }")
                               .compile(CodeType::ltoir);
  EXPECT_ERROR(LinkError, "f()", service.link(Linker{{needy}, {.arch = "sm_90"}}).get());
  EXPECT_ERROR(CompileError, "cannot compile",
               service.compile(Program{".version 8.0 nonsense", SourceType::ptx, options}).get());
  options.warnings_as_errors = true;
  EXPECT_ERROR(CompileError, "warnings are errors",
               service.compile(program("__global__ void k() { int unused; }")).get());
  options.arch = "pentium";
  const CodeFuture future = service.compile(small(1));
  EXPECT_ERROR(ArgumentError, "pentium", future.get());
  EXPECT_ERROR(ArgumentError, "max_workers", CompileService({.max_workers = -1}));
  EXPECT_ERROR(ArgumentError, "time_limit", service.submit({}, {.time_limit = 0ms}));
}

TEST_F(Service, AHitIsDoneAtOnceAndStartsNoProcess) {
  const ObjectCode code = small(1).compile();
  options.cache = reopened();
  const CompileService service;
  const CodeFuture future = service.compile(small(1));
  EXPECT_TRUE(future.done());
  EXPECT_EQ(future.get(), code);
  EXPECT_EQ(future.get().origin(), disk);
  EXPECT_EQ(service.counters(), (ServiceCounters{.submitted = 1}));
  EXPECT_THAT(children_of(::getpid()), IsEmpty());
}

TEST_F(Service, WhatAWorkerMakesIsKeptForAsLongAsItsHeadersStand) {
  tree.write("first/a.h", "#define N 1");
  const Program user = program("#include <a.h>\n__device__ int n = N;");
  EXPECT_EQ(CompileService{}.compile(user).get().origin(), miss);
  EXPECT_EQ(user.compile().origin(), memory);
  tree.write("first/a.h", "#define N 2");
  EXPECT_EQ(user.compile().origin(), miss);
}

TEST_F(Service, HigherPrioritiesGoFirstAndEqualRequestsShareOneJob) {
  options.cache = Cache::none();
  const CompileService service{{.max_workers = 1}};
  const CodeFuture blocker = service.compile(endless());
  ASSERT_TRUE(has_started(1));
  std::vector<int> order;
  for (const auto& [number, priority] :
       std::vector<std::pair<int, int>>{{1, 0}, {2, 0}, {3, 5}, {4, -1}, {5, 0}, {5, 9}}) {
    service.compile(small(number), CodeType::cubin, {}, {.priority = priority})
        .on_done([&](const CodeFuture& done) {
          order.push_back(std::stoi(done.get().kernels().front().name.substr(1)));
        });
  }
  EXPECT_TRUE(blocker.cancel());
  service.wait();
  EXPECT_THAT(order, ElementsAre(5, 5, 3, 1, 2, 4));
  EXPECT_EQ(service.counters(), (ServiceCounters{7, 1, 6, 1}));
}

TEST_F(Service, CancellingEndsARunningJobOnlyOnceNoOneWantsIt) {
  const CompileService service{{.max_workers = 1}};
  const auto futures = service.submit({endless(), endless(), small(1), small(2)});
  ASSERT_TRUE(has_started(1));
  const int worker = workers().at(0);
  EXPECT_TRUE(futures[2].cancel());
  EXPECT_TRUE(futures[0].cancel());
  EXPECT_FALSE(futures[0].cancel());
  EXPECT_ERROR(CancelledError, "cancelled", futures[0].get());
  EXPECT_FALSE(futures[1].wait_for(200ms));
  EXPECT_TRUE(is_alive(worker));

  futures[1].cancel();
  EXPECT_EQ(futures[3].get().kernels().front().name, "k2");
  EXPECT_FALSE(futures[3].cancel());
  EXPECT_TRUE(eventually([&] { return !is_alive(worker); }));
  EXPECT_EQ(service.counters().runs, 2);
}

TEST_F(Service, ARequestMadeAfterAnEditDoesNotShareAnOlderRun) {
  options.cache = Cache::none();
  tree.write("first/a.h", "#define N 1001");
  const Program user = program("#include <a.h>\n__device__ int n = N;");
  std::vector<CodeFuture> later;
  const CompileService service;
  set_log_handler([&](LogLevel /*level*/, std::string_view message) {
    if (message.starts_with("running NVRTC") && later.empty()) {
      std::this_thread::sleep_for(1s);  // The worker goes on meanwhile.
      tree.write("first/a.h", "#define N 1002");
      later.push_back(service.compile(user, CodeType::ptx));
    }
  });
  service.compile(user, CodeType::ptx).wait();
  service.wait();
  EXPECT_THAT(std::string{later.at(0).get().text()}, HasSubstr("1002"));
  EXPECT_EQ(service.counters().shared, 1);
}

TEST_F(Service, ProgressCountsEachJobOnceAndBeforeItsFutureIsDone) {
  small(1).compile();
  std::vector<Progress> seen;
  const CompileService service;
  const auto futures = service.submit({small(1), small(2), program("oops"), small(3)},
                                      {.on_progress = [&](const Progress& progress) {
                                        seen.push_back(progress);
                                        throw std::runtime_error{"mine"};
                                      }});
  std::ranges::for_each(futures, &CodeFuture::wait);
  ASSERT_EQ(seen.size(), 4);
  EXPECT_EQ(seen.front(), (Progress{4, 1, 1, 0, 0}));
  EXPECT_EQ(seen.back(), (Progress{4, 4, 1, 1, seen.back().latest}));
  EXPECT_EQ(log.count("threw: mine"), 4);
}

TEST_F(Service, WaitCoversWhatCallbacksSubmit) {
  const CompileService service;
  service.compile(small(1), CodeType::ltoir).on_done([&](const CodeFuture& done) {
    service.link(Linker{{done.get()}, {.arch = "sm_90", .cache = cache}});
  });
  service.wait();
  EXPECT_EQ(entries().size(), 2);
}

TEST_F(Service, AJobKeepsTheFolderAndTargetOfItsSubmission) {
  tree.write("one/a.h", "#define N 1001");
  tree.write("two/a.h", "#define N 1002");
  options = {.cache = cache};
  const Program user = program("#include \"a.h\"\n__device__ int n = N;");
  const fs::path before = fs::current_path();
  const ScopedVariable target{"KILN_ARCH", "sm_80"};
  const CompileService service{{.max_workers = 1}};
  const CodeFuture blocker = service.compile(endless());
  fs::current_path(tree / "one");
  const CodeFuture future = service.compile(user, CodeType::ptx);
  fs::current_path(tree / "two");
  user.compile(CodeType::ptx);
  blocker.cancel();
  EXPECT_THAT(std::string{future.get().text()}, HasSubstr("1001"));
  EXPECT_EQ(future.get().arch(), "sm_80");
  fs::current_path(before);
}

TEST_F(Service, AJobThatSomeoneElseIsCompilingHoldsUpNoOther) {
  struct Guarded : MapStore {
    std::optional<Lease> try_lease(const std::string& key) override {
      const std::scoped_lock lock{mutex};
      first = first.empty() ? key : first;
      return key == first && !is_free ? std::nullopt : std::optional{Lease{}};
    }
    std::string first;
    std::atomic<bool> is_free{false};
  };
  const auto guarded = std::make_shared<Guarded>();
  options.cache = reopened({.stores = {guarded}});
  const auto futures = CompileService{{.max_workers = 1}}.submit({small(1), small(2)});
  futures[1].get();
  EXPECT_FALSE(futures[0].done());
  guarded->is_free = true;
  EXPECT_EQ(futures[0].get().origin(), miss);
}

}  // namespace
}  // namespace kiln::test
