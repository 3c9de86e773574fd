// NVRTC alone, on programs with host code: it gives nvcc's values, or refuses.

#include <fmt/core.h>

#include <climits>
#include <complex>
#include <sstream>

#include "helpers/cache_test.hpp"

namespace kiln::test {
namespace {

class HostCode : public CacheTest {
 protected:
  HostCode() { options.backend = Backend::nvrtc; }

  int value(const std::string& source, std::string_view expression) const {
    return value_of(fmt::format("{}\n#define VALUE {}", source, expression)).first;
  }

  CapturedLog log;
};

TEST_F(HostCode, WhatShapesAClassStays) {
  EXPECT_EQ(value("#include <string>\n"
                  "struct P { virtual std::string name() const { return \"p\"; } int n; };",
                  "sizeof(P)"),
            16);
  EXPECT_ERROR(CompileError, "k.cu(2): error",
               value("#include <functional>\nstruct P { std::function<float(float)> f; float x; };",
                     "sizeof(P)"));
}

TEST_F(HostCode, RawStringsKeepTheirLineBreaks) {
  const std::string strings =
      "#include <vector>\nint main() {}\n"
      "constexpr char broken[] = R\"(a\nb)\";\n"
      "constexpr char escaped[] = R\"x(\"\\\nb)x\";\n"
      "constexpr char spelled[] = R\"(c\\nd)\";\n"
      "#define MACRO R\"(e\nf)\"\n";
  EXPECT_EQ(value(strings, "sizeof(broken) * 100 + broken[1]"), 400 + '\n');
  EXPECT_EQ(value(strings, "sizeof(escaped) * 10 + sizeof(spelled)"), 55);
  EXPECT_EQ(value(strings, "sizeof(MACRO)"), 4);
  EXPECT_ERROR(ArgumentError, "another delimiter",
               value(strings + "constexpr char twin[] = R\"(a\\nb)\";", "sizeof(twin)"));
}

TEST_F(HostCode, SpecialisationsAndOverloadsStay) {
  EXPECT_EQ(value("#include <vector>\ntemplate <class T> constexpr int v = 1;\n"
                  "template <> constexpr int v<std::vector<int>> = 4;\nint main() {}",
                  "v<std::vector<int>>"),
            4);
  EXPECT_EQ(value("#include <iostream>\n__device__ char f(...) { return 0; }\n"
                  "double f(int) { std::cout << 1; return 1; }",
                  "sizeof(f(1))"),
            8);
  EXPECT_ERROR(
      CompileError, "k.cu(3): error",
      value("#include <chrono>\ntemplate <class T> constexpr long v = 1;\n"
            "template <> constexpr long v<float> = std::chrono::milliseconds::period::den;",
            "v<float>"));
}

TEST_F(HostCode, AFalseAssertionFailsWhereverItStands) {
  for (const char* place : {"{}", "struct Idle {{ {} void f(); }};", "inline void idle() {{ {} }}",
                            "template <class T> void f() {{ if constexpr (sizeof(T) > 0) {{ {} }} "
                            "}}\nvoid g() {{ f<int>(); }}"}) {
    EXPECT_ERROR(CompileError, "static assertion failed",
                 build("#include <type_traits>\nint main() {}\n" +
                       fmt::format(fmt::runtime(place), "static_assert(std::is_void_v<int>);")))
        << place;
  }
}

TEST_F(HostCode, AConstantFunctionKeepsItsBody) {
  EXPECT_EQ(value("#define MAYBE\ntemplate <int N> MAYBE auto pick() {\n"
                  "  if constexpr (N == 1) return 1.0f; else return 1.0; }\n"
                  "constexpr int twice(int n) { return 2 * n; }",
                  "twice(sizeof(decltype(pick<2>())))"),
            16);
}

TEST_F(HostCode, ArraysTakeNoDeviceMemory) {
  for (const char* array :
       {"static float a[1 << 26];", "float a[1 << 26];", "const float a[1 << 20] = {1};",
        "alignas(16) static float a[][1 << 20] = {{1}, {2}};"}) {
    for (const char* use : {"", "int main() { return a != nullptr; }",
                            "__global__ void k(int* n) { *n = sizeof(a); }"}) {
      EXPECT_THAT(build(std::string{array} + use).text(),
                  Not(::testing::ContainsRegex("\\[[0-9]{6}")))
          << array << use;
    }
  }
}

TEST_F(HostCode, ARetryChangesNoMacro) {
  const std::string test =
      "\n#ifdef __SIZEOF_INT128__\n#define WIDEST 16\n#else\n#define WIDEST 8\n#endif";
  EXPECT_EQ(value("#include <cub/warp/warp_reduce.cuh>" + test, "WIDEST"), 16);
  EXPECT_THAT(build("#ifdef __linux__\n#include <sys/epoll.h>\n#endif").log(),
              HasSubstr("tests of __linux__"));
}

TEST_F(HostCode, StandardTypesHaveTheHostsLayoutAndLimits) {
  EXPECT_EQ(value("#include <complex>",
                  "10 * alignof(std::complex<float>) + alignof(std::complex<double>)"),
            (10 * alignof(std::complex<float>)) + alignof(std::complex<double>));
  EXPECT_EQ(
      value("#include <cuda/std/limits>\n#include <climits>\n#define TOP(T) T##_MAX", "TOP(CHAR)"),
      CHAR_MAX);
}

TEST_F(HostCode, APowerOfAFloatIsComputedInDouble) {
  EXPECT_EQ(value("", "10 * sizeof(pow(2.0f, 2)) + sizeof(pow(2.0f, 2.0f))"), 84);
  EXPECT_EQ(value("#include <complex>", "10 * sizeof(std::pow(2.0f, 2)) + sizeof(::pow(2.0f, 2))"),
            88);
  EXPECT_THAT(build("template <class T> __device__ auto f(T x) { return pow(x, 2); }\n"
                    "__global__ void pow(double* o, float x) { *o = f(x); }")
                  .text(),
              ::testing::AllOf(HasSubstr("_Z3powPdf"), Not(HasSubstr("mul.rn.f32"))));
}

TEST_F(HostCode, NoTraitOfAHostClassIsGuessed) {
  const std::string trait =
      "#include <vector>\ntemplate <class T, class = int> constexpr int has = 1;\n"
      "template <class T> constexpr int has<T, typename T::value_type> = 4;";
  EXPECT_ERROR(CompileError, "k.cu(5): error: incomplete type \"std::vector",
               value(trait, "has<std::vector<int>>"));
  SKIP_WITHOUT_NVCC();
  options.backend.reset();
  EXPECT_EQ(value(trait + "static_assert(has<std::vector<int>> == 4);", "has<std::vector<int>>"),
            4);
}

TEST_F(HostCode, IncludeNextLeadsFromAWrapperToAStandardHeader) {
  tree.write("first/limits.h", "#include_next <limits.h>\n#define OWN 1");
  EXPECT_EQ(value("#include <limits.h>", "OWN + CHAR_BIT"), 9);
  tree.write("second/limits.h", "#undef CHAR_BIT\n#define CHAR_BIT 2");
  EXPECT_EQ(value("#include <limits.h>", "OWN + CHAR_BIT"), 3);
}

TEST_F(HostCode, IncludeNextAndLineDirectivesWorkBesideIt) {
  tree.write("first/config.h",
             "#pragma once\ninline int f() { return 1; }\n#include_next <config.h>");
  tree.write("second/config.h", "#define LEVEL 5");
  EXPECT_EQ(value("#include <config.h>", "LEVEL"), 5);
  EXPECT_ERROR(
      CompileError, "model.cu(41): error: identifier \"oops\"",
      build("#line 40 \"model.cu\"\nint main() { cudaFree(0); }\n__global__ void k() { oops; }"));
}

TEST_F(HostCode, LibraryHeadersThatOnlyItUsesAreNotRead) {
  const std::string source =
      "#include <algorithm>\n#include <utility>\nvoid f(int* x) { std::sort(x, x + 2); "
      "std::swap(x[0], x[1]); }\n";
  tree.write("first/cuda/std/version", "#error libcu++ was read");
  EXPECT_EQ(value(source, "1"), 1);
  EXPECT_ERROR(CompileError, "libcu++ was read",
               build(source + "__global__ void k(int* x) { std::swap(x[0], x[1]); }"));
}

TEST_F(HostCode, TheStandInsAndTheToolkitsHeadersComeInEitherOrder) {
  const auto includes = [](const std::string& names) {
    std::istringstream words{names};
    std::string lines;
    for (std::string name; words >> name;) {
      lines += "#include <" + name + ">\n";
    }
    return lines;
  };
  const std::string standard = includes(
      "algorithm array bitset cassert cfloat cinttypes climits cmath complex cstdarg cstddef "
      "cstdint "
      "cstdio cstdlib cstring ctime functional iterator limits memory new numeric optional ratio "
      "sys/types.h tuple type_traits utility variant vector");
  const std::string toolkits = includes(
      "cooperative_groups.h cooperative_groups/memcpy_async.h cooperative_groups/reduce.h "
      "cub/cub.cuh cuComplex.h cuda.h cuda/atomic cuda/barrier cuda/pipeline cuda/std/chrono "
      "cuda/std/complex cuda_awbarrier.h cuda_bf16.h cuda_fp16.h cuda_fp8.h cuda_pipeline.h "
      "cuda_runtime.h curand_kernel.h mma.h thrust/complex.h");
  if (!has_cuda(12, 9)) {
    GTEST_SKIP() << "needs a newer toolkit";
  }
  EXPECT_EQ(value(standard + toolkits, "sizeof(std::array<time_t, 2>)"), 16);
  EXPECT_EQ(value(toolkits + standard, "sizeof(std::array<time_t, 2>)"), 16);
}

TEST_F(HostCode, CodeIsGeneratedOnceForKernelsThatMacrosMake) {
  for (const char* rest : {"", "int main() { twice_int<<<1, 1>>>(nullptr); }"}) {
    const int before = log.count("running NVRTC");
    EXPECT_THAT(
        signatures(build(
            std::string{
                "#define TWICE(T) extern \"C\" __global__ void twice_##T(T* x) { *x *= 2; }\n"
                "TWICE(float) TWICE(int)\n"} +
                rest,
            CodeType::cubin)),
        ElementsAre("twice_float(float*)", "twice_int(int*)"));
    EXPECT_EQ(log.count("running NVRTC"), before + 1);
  }
}

TEST_F(HostCode, EachRepairIsReported) {
  const CapturedLog info{LogLevel::info};
  build(
      "#define HELPER int f() { return 1; }\nHELPER\n__global__ void k(double* x, int n) { *x = "
      "sqrt(n); }");
  EXPECT_EQ(info.count("k.cu: setting host code aside"), 1);
  EXPECT_EQ(info.count("k.cu: supplying names that nvcc has unasked"), 1);
}

}  // namespace
}  // namespace kiln::test
