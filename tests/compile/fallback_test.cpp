// With no back end named, nvcc compiles what NVRTC cannot compile alike.

#include <fmt/core.h>

#include "helpers/cache_test.hpp"

namespace kiln::test {
namespace {

using ::testing::Pair;

class Fallback : public CacheTest {
 protected:
  void SetUp() override { SKIP_WITHOUT_NVCC(); }

  std::vector<Diagnostic> errors_of(const std::string& source) const {
    try {
      build(source, CodeType::cubin);
    } catch (const CompileError& error) {
      std::vector<Diagnostic> errors = error.diagnostics();
      std::erase_if(errors,
                    [](const Diagnostic& each) { return each.severity != Severity::error; });
      return errors;
    }
    return {};
  }

  /// Runs `kiln compile k.cu` with a toolkit that has no nvcc.
  Outcome compile_without_nvcc(const std::string& source, const std::string& flags = "") const {
    const ToolkitInfo real = toolkit_info();
    if (fs::create_directories(tree / "home/lib")) {
      for (const auto& entry : fs::directory_iterator{real.nvrtc.path.parent_path()}) {
        const fs::path name = entry.path().filename();
        if (name.native().starts_with("libnvrtc-builtins.so")) {
          fs::create_symlink(entry.path(), tree / "home/lib" / name);
        }
      }
      // A link would lead back to the whole toolkit.
      fs::copy(real.nvrtc.path, tree / "home/lib" / real.nvrtc.path.filename());
      fs::create_directory_symlink(real.headers.path, tree / "home/include");
    }
    tree.write("k.cu", source);
    return run("CUDA_HOME=home LD_LIBRARY_PATH=home/lib kiln compile k.cu --arch sm_90 " + flags,
               tree.path());
  }

  CapturedLog log;
};

constexpr const char* sizes_a_string =
    "#include <string>\nstruct P { std::string name; float x; };\n#define VALUE sizeof(P)";
constexpr const char* launches_a_template = R"(
  template <class T, int N> __global__ void add(T* x) { *x += N; }
  template <class T> void run(T* x) { add<T, 2><<<1, 1>>>(x); }
  int main() { add<int, 1><<<1, 1>>>(nullptr); run<float>(nullptr); })";

TEST_F(Fallback, WarnsOnceWithTheReasonAndIsCached) {
  EXPECT_THAT(value_of(sizes_a_string), Pair(sizeof(std::string) + 8, miss));
  EXPECT_THAT(value_of(sizes_a_string), Pair(sizeof(std::string) + 8, memory));
  EXPECT_EQ(log.count("is compiled by nvcc"), 1);
  EXPECT_EQ(log.count("alike: " + options.name + "(2): incomplete type"), 1);
  options.backend = Backend::nvrtc;
  EXPECT_ERROR(CompileError, "for the host alone", value_of(sizes_a_string));
}

TEST_F(Fallback, MakesTheTemplatesThatHostCodeLaunches) {
  const ObjectCode code = build(launches_a_template);
  EXPECT_THAT(signatures(code), ElementsAre("add<float, 2>(float*)", "add<int, 1>(int*)"));
  EXPECT_EQ(code.made_by(), Backend::nvcc);
  EXPECT_EQ(log.count("running NVRTC"), 0);

  options.backend = Backend::nvrtc;
  EXPECT_THAT(build(launches_a_template).diagnostics().at(0).message,
              HasSubstr("the template add"));
}

TEST_F(Fallback, MakesTheTemplatesThatAnInstantiatedClassLaunches) {
  for (const char* member : {"go()", "operator()()"}) {
    const std::string source = fmt::format(
        "template <class T> __global__ void k(T*) {{}}\ntemplate <class T> struct Run {{ void {0}; "
        "}};\n"
        "template <class T> void Run<T>::{0} {{ k<T><<<1, 1>>>(nullptr); }}\ntemplate struct "
        "Run<int>;",
        member);
    EXPECT_THAT(signatures(build(source)), ElementsAre("k<int>(int*)")) << member;
  }
}

TEST_F(Fallback, TakesWhatOnlyTheHostsPreprocessorKnows) {
  for (const auto& [source, value] :
       {std::pair{"#define VALUE __COUNTER__", 0},
        {"#define VALUE 1\n#pragma push_macro(\"VALUE\")\n#undef VALUE\n#define VALUE 2\n"
         "#pragma pop_macro(\"VALUE\")",
         1},
        {"#include <utility>\n#ifdef __cpp_lib_as_const\n#define VALUE 3\n#else\n#define VALUE "
         "4\n#endif",
         3},
        {"#if __has_include(<sys/epoll.h>)\n#define VALUE 5\n#else\n#define VALUE 6\n#endif", 5}}) {
    EXPECT_EQ(value_of(source).first, value) << source;
  }
}

TEST_F(Fallback, IsNotTriedForErrorsOfPtxasOrFailedAssertions) {
  for (const auto& [source, message] :
       {std::pair{"__global__ void k() { asm(\"no_such;\"); }", "no_such"},
        {"__global__ void k(int* x) { __shared__ int s[1 << 20]; s[*x] = 1; *x = s[1]; }",
         "too much"},
        {"#include <cstdint>\nint main() {}\nstatic_assert(sizeof(std::uint32_t) == 2);",
         "assertion"}}) {
    EXPECT_THAT(errors_of(source).at(0).message, HasSubstr(message));
  }
  EXPECT_EQ(log.count("nvcc"), 0);
}

TEST_F(Fallback, WhenBothRefuseOnlyTheTrueErrorIsShown) {
  for (const std::string start :
       {sizes_a_string, "#include <sys/epoll.h>",
        "#include <vector>\nstd::vector<int> all() { return {}; }",
        "#ifdef __CUDACC_RTC__\nnamespace lib { enum { FP_NAN }; }\n#endif"}) {
    const std::vector<Diagnostic> errors = errors_of(
        start + "\n#ifdef VALUE\n__device__ int n = VALUE;\n#endif\n__global__ void k() { typo; }");
    ASSERT_EQ(errors.size(), 1) << start;
    EXPECT_THAT(errors[0].message, HasSubstr("\"typo\""));
  }
}

TEST_F(Fallback, IsMadeUpForOnceNvccCanRun) {
  {
    const ScopedVariable missing{"NVCC_CCBIN", "/no/such/compiler"};
    EXPECT_THAT(build(launches_a_template).log(), HasSubstr("nvcc was not tried"));
  }
  {
    const ScopedVariable typo{"KILN_NVCC_TIME_LIMIT", "soon"};
    EXPECT_ERROR(ArgumentError, "KILN_NVCC_TIME_LIMIT", build(launches_a_template));
  }
  EXPECT_EQ(build(launches_a_template).kernels().size(), 2);
}

TEST_F(Fallback, WithoutNvccTheCauseAndTheCureAreNamed) {
  const Outcome refused =
      compile_without_nvcc(std::string{sizes_a_string} + "\n__device__ int n = VALUE;");
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.errors, HasSubstr("k.cu(2): error: incomplete type"));
  EXPECT_THAT(refused.errors, HasSubstr("Set CUDA_HOME to a whole CUDA Toolkit"));
  EXPECT_THAT(compile_without_nvcc("", "--backend nvcc").errors,
              HasSubstr("was not found beside NVRTC"));

  const Outcome warned = compile_without_nvcc(launches_a_template);
  EXPECT_EQ(warned.status, 0);
  EXPECT_THAT(warned.errors, HasSubstr("host code uses the template add"));
}

}  // namespace
}  // namespace kiln::test
