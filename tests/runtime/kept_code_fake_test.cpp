#include <thread>

#include "helpers/fake_driver_test.hpp"

namespace kiln::test {
namespace {

using KeptCode = FakeDriverTest;

const std::string templated = "template <class T> __global__ void k(T*) {}";

int loads() { return fake::record().count("cuLibraryLoadData"); }

TEST_F(KeptCode, AProgramRemembersItsKernels) {
  const Cache cache = Cache::none();
  const Program program{templated, {.cache = cache}};
  const Kernel first = program.kernel("k<float>");
  EXPECT_EQ(to_string(first.info()), "k<float>(float*)");
  EXPECT_EQ(to_string(program.kernel("k<int>").info()), "k<int>(int*)");
  EXPECT_EQ(Program{program}.kernel("k<float>"), first);
  EXPECT_EQ(cache.counters().misses, 2);
}

TEST_F(KeptCode, PlainKernelsComeFromOneLoadUnderAnyOfTheirNames) {
  const Program program{R"(
      namespace lib { __global__ void a() {} }
      using lib::a;
      __global__ void twin(int) {}
      __global__ void twin(float*) {})"};
  EXPECT_EQ(program.kernel("lib::a").module(), program.kernel("twin(int)").module());
  EXPECT_EQ(loads(), 1);
  EXPECT_EQ(program.kernel("a").name(), "lib::a");
  EXPECT_ERROR(ArgumentError, "ask for one of", program.kernel("twin"));
  EXPECT_ERROR(ArgumentError, "its kernels are", program.kernel("absent"));
  EXPECT_ERROR(CompileError, "absent", program.kernel("absent<int>"));
}

TEST_F(KeptCode, ANewProgramLooksAtTheHeadersAgain) {
  const TemporaryFolder folder;
  const auto make = [&] {
    return Program{"#include <real.h>\n__global__ void k(Real) {}",
                   {.include_paths = {folder.path()}}};
  };
  folder.write("real.h", "using Real = float;");
  const Program old = make();
  EXPECT_EQ(to_string(old.kernel("k").info()), "k(float)");
  folder.write("real.h", "using Real = double;");
  EXPECT_EQ(to_string(old.kernel("k").info()), "k(float)");
  EXPECT_EQ(to_string(make().kernel("k").info()), "k(double)");
}

TEST_F(KeptCode, TheKernelIsForTheCurrentDevice) {
  const Program program{templated};
  EXPECT_EQ(program.kernel("k<int>").module().code().arch(), "sm_90");
  Device{1}.make_current();
  EXPECT_EQ(program.kernel("k<int>").module().code().arch(), "sm_80");
  set_current(nullptr);
}

TEST_F(KeptCode, ThreadsWithProgramsOfTheirOwnShareOneLoad) {
  const Program shared{templated};
  std::vector<std::jthread> threads;
  while (threads.size() < 16) {
    threads.emplace_back([&] {
      const Stream stream;
      for (int round = 0; round < 20; ++round) {
        const Kernel kernel = Program{templated}.kernel("k<int>");
        EXPECT_EQ(kernel, shared.kernel("k<int>"));
        launch(stream, {}, kernel, nullptr);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(loads(), 1);
  EXPECT_EQ(device_waits(), 0);
}

TEST_F(KeptCode, AModuleTakesOverALoadThatCannotHaveChanged) {
  for (const CodeType type : {CodeType::cubin, CodeType::ptx}) {
    const ObjectCode code = compile(R"(
        #include <cuda/std/complex>
        constexpr int scale = 3;
        __constant__ float weight;
        __global__ void k(float* x) { *x = scale * weight * sinf(*x); printf("done"); })",
                                    type);
    release_all();
    fake::clear_record();
    for (int round = 0; round < 3; ++round) {
      launch(Stream{}, {}, Module{code}.kernel("k"), nullptr);
    }
    EXPECT_EQ(loads(), 1);
    EXPECT_EQ(device_waits(), 0);
    const Module first{code};
    EXPECT_NE(Module{code}.handle(), first.handle());
  }
}

TEST_F(KeptCode, AModuleNeverInheritsVariablesOrAttributes) {
  const auto loads_of_two = [](const std::string& source, const auto& use) {
    const ObjectCode code = compile(source);
    const int before = loads();
    use(Module{code});
    use(Module{code});
    return loads() - before;
  };
  const auto nothing = [](const Module& /*module*/) {};
  EXPECT_EQ(loads_of_two("__device__ int n; __global__ void k() { ++n; }", nothing), 2);
  EXPECT_EQ(loads_of_two("__global__ void k(int* x) { static int n; *x = ++n; }", nothing), 2);
  EXPECT_EQ(loads_of_two("namespace cuda { __device__ int n; } __global__ void k() { ++cuda::n; }",
                         nothing),
            2);
  EXPECT_EQ(loads_of_two("__constant__ int n; __global__ void k(int* x) { *x = n; }",
                         [](const Module& module) { module.variable(Stream{}, "n"); }),
            2);
  EXPECT_EQ(loads_of_two("__global__ void k() {}",
                         [](const Module& module) {
                           module.kernel("k").set_attribute(
                               Device{0}, KernelAttribute::shared_memory_carveout, 50);
                         }),
            2);
}

TEST_F(KeptCode, WhatWasUsedLongestAgoGoesPastTheBound) {
  set_kept_code_max_size(2 * (64 << 10));
  const auto use = [](const char* name) { return Program{templated}.kernel(name); };
  const Kernel held = use("k<char>");
  for (const char* name : {"k<int>", "k<float>", "k<int>", "k<long>", "k<short>"}) {
    use(name);
  }
  EXPECT_EQ(fake::record().count("cuLibraryUnload"), 1);
  EXPECT_EQ(use("k<char>"), held);
  use("k<int>");
  EXPECT_EQ(loads(), 5);
  use("k<float>");
  EXPECT_EQ(loads(), 6);
}

}  // namespace
}  // namespace kiln::test
