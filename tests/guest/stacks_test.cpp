#include <fmt/core.h>
#include <pthread.h>

#include <future>

#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

template <class Work>
auto on_small_stack(Work work) {
  std::packaged_task task{work};
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, std::size_t{256} << 10);
  pthread_t thread{};
  const auto start = [](void* given) -> void* {
    (*static_cast<decltype(task)*>(given))();
    return nullptr;
  };
  ::pthread_create(&thread, &attributes, start, &task);
  ::pthread_join(thread, nullptr);
  ::pthread_attr_destroy(&attributes);
  return task.get_future().get();
}

std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int round = 0; round < times; ++round) {
    all += text;
  }
  return all;
}

std::string kernel_with(const std::string& body) {
  return "__global__ void k(float t, float* y) {\n" + body + "}";
}

std::string horner(int depth) {
  return kernel_with("*y = " + repeated("(1.f + t * ", depth) + "t" + repeated(")", depth) + ";");
}

TEST(SmallStack, CompilesDeepSourceOfEachKind) {
  for (const std::string& source :
       {horner(2000), kernel_with("*y = " + repeated("- ", 20'000) + "t;"),
        kernel_with(repeated("if (t == 0) *y = 1; else ", 2000) + ";"),
        horner(500) + "int main() {" + repeated("{", 5000) + repeated("}", 5000) + "}",
        "#include <cub/block/block_reduce.cuh>\n" + kernel_with("")}) {
    EXPECT_THAT(on_small_stack([&] { return signatures(compile(source)); }),
                ::testing::Contains("k(float, float*)"));
  }
}

TEST(SmallStack, LinksAndServesDeepSourceAndReadsDeepNames) {
  const ObjectCode code = on_small_stack([] {
    CompileService{}.compile(Program{horner(2000), {.arch = "sm_90"}}).get();
    return Linker{{compile(horner(2000), CodeType::ltoir)}, {.arch = "sm_90"}}.link();
  });
  EXPECT_THAT(signatures(code), ElementsAre("k(float, float*)"));

  for (const int depth : {300, 1000, 100'000}) {
    const std::string ptx = ".version 8.0\n.target sm_90\n.visible .entry _Z1k" +
                            repeated("P", depth) + "i(.param .u64 p) { ret; }";
    EXPECT_EQ(on_small_stack([&] { return ObjectCode::from_ptx(ptx).kernels().size(); }), 1);
  }
}

TEST(SmallStack, TakesAStencilAtItsLimits) {
  SKIP_UNDER_SANITIZER("a sanitizer pads each frame");
  for (const std::string& sum :
       {"u[0]" + repeated(" + u[1]", 9000), repeated("(", 95) + "u[0]" + repeated(" * 2)", 95),
        repeated("max(1, 1 || 1 && 1 == 1 < 1 + 2 * ", 95) + "u[0]" + repeated(")", 95)}) {
    EXPECT_THAT(on_small_stack([&] { return Stencil{"next[0] = " + sum}.source(); }),
                HasSubstr("__global__"));
  }
}

TEST(Depth, PastTheLimitsIsRefusedWithItsPlace) {
  const auto refusal = [](const std::string& source, const ProgramOptions& options = {}) {
    on_small_stack([&] { return compile(source, CodeType::cubin, {}, options); });
  };
  EXPECT_ERROR(ArgumentError, "program.cu is nested too deeply on line 2: more than 10000 brackets",
               refusal(horner(10'001)));
  EXPECT_ERROR(ArgumentError, "more than 500000 operators",
               refusal(kernel_with("*y = " + repeated("t + ", 500'001) + "t;")));
  EXPECT_ERROR(ArgumentError, "deep.h is nested too deeply",
               refusal("#include \"deep.h\"",
                       {.headers = {{"deep.h", "#define OPEN " + repeated("(", 20'000)}}}));
}

TEST(Depth, WhatMacrosMultiplyIsCountedToo) {
  const std::string ten = "#define TEN(x) x x x x x x x x x x\n";
  EXPECT_ERROR(ArgumentError, "more than 500000 operators",
               compile(ten + kernel_with("*y = TEN(TEN(TEN(TEN(TEN(TEN(!)))))) t;")));
  std::string doubling = "#define OPEN0 ((((((((\n";
  for (int level = 1; level <= 16; ++level) {
    doubling += fmt::format("#define OPEN{0} OPEN{1} OPEN{1}\n", level, level - 1);
  }
  EXPECT_ERROR(ArgumentError, "more than 10000 brackets",
               compile(doubling + kernel_with("OPEN16")));
}

TEST(Depth, ALongTableIsNotDeep) {
  const std::string table = "__device__ signed char table[] = {" + repeated("-1,", 510'000) + "};";
  EXPECT_FALSE(compile(table, CodeType::ptx).text().empty());
}

}  // namespace
}  // namespace kiln::test
