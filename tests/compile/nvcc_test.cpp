// The nvcc back end gives all that NVRTC does.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "helpers/service_test.hpp"

namespace kiln::test {
namespace {

using ::testing::Pair;

class Nvcc : public ServiceTest {
 protected:
  Nvcc() { options.backend = Backend::nvcc; }
  void SetUp() override { SKIP_WITHOUT_NVCC(); }

  /// A host compiler that runs `commands` and then the real one.
  fs::path write_host_compiler(const std::string& commands) const {
    const fs::path path =
        tree.write("bin/gcc", fmt::format("#!/bin/sh\n{}\nexec gcc \"$@\"\n", commands));
    fs::permissions(path, fs::perms::owner_all);
    return path;
  }
};

constexpr const char* kernels = R"(
  #include "pair.cuh"
  using real = double;
  __device__ int total;
  namespace lib { template <class T> __global__ void scale(T* x, T by) { *x *= by; total = 1; } }
  extern "C" __global__ void tile(const Pair* pairs, Pair first, unsigned char n) {}
  #define FILL(T) extern "C" __global__ void fill_##T(T* __restrict__ out) {}
  FILL(short))";

TEST_F(Nvcc, GivesEveryTypeOfCodeWithNvrtcsSignaturesAndNames) {
  options.headers = {{"pair.cuh", "struct Pair { double a; int b; };"}};
  const std::vector<std::string> names{"lib::scale<real>", "&total"};
  for (const CodeType type : {CodeType::cubin, CodeType::ptx, CodeType::ltoir}) {
    options.backend = Backend::nvrtc;
    const ObjectCode expected = program(kernels).compile(type, names);
    options.backend = Backend::nvcc;
    const ObjectCode code = program(kernels).compile(type, names);
    EXPECT_EQ(expected.made_by(), Backend::nvrtc);
    EXPECT_EQ(code.made_by(), Backend::nvcc);
    EXPECT_EQ(code.type(), type);
    ASSERT_EQ(signatures(code), signatures(expected));
    for (const KernelInfo& kernel : expected.kernels()) {
      EXPECT_EQ(code.kernel_info(kernel.lowered_name).signature.parameters,
                kernel.signature.parameters);
    }
    for (const std::string& name : names) {
      EXPECT_EQ(code.lowered_name(name), expected.lowered_name(name));
    }
  }
}

TEST_F(Nvcc, ItsCodeLinksWithNvrtcs) {
  options.relocatable = true;
  for (const CodeType type : {CodeType::cubin, CodeType::ptx, CodeType::ltoir}) {
    const ObjectCode body =
        build("__device__ int f(); extern \"C\" __global__ void k(int* x) { *x = f(); }", type);
    const ObjectCode user =
        compile("__device__ int f() { return 1; }", type, {}, {.relocatable = true});
    EXPECT_THAT(signatures(Linker{{body, user}, {.arch = "sm_90"}}.link()), ElementsAre("k(int*)"));
  }
}

TEST_F(Nvcc, IsChosenByTheOptionOrElseTheVariable) {
  EXPECT_EQ(small(1).backend(), Backend::nvcc);
  EXPECT_EQ(small(1).handle().address(), nullptr);
  options.backend.reset();
  EXPECT_EQ(small(1).backend(), Backend::nvrtc);
  const ScopedVariable pinned{"KILN_BACKEND", "nvcc"};
  EXPECT_EQ(small(1).compile().made_by(), Backend::nvcc);
  options.backend = Backend::nvrtc;
  EXPECT_EQ(small(1).compile().made_by(), Backend::nvrtc);

  options.backend = Backend::driver;
  EXPECT_ERROR(ArgumentError, "takes nvrtc or nvcc", small(1));
  const ScopedVariable typo{"KILN_BACKEND", "clang"};
  EXPECT_ERROR(ArgumentError, "KILN_BACKEND is \"clang\"", Program{""});
}

TEST_F(Nvcc, MessagesHaveTheUsersFilesAndLines) {
  options.headers = {{"held.h", "\n__device__ void f() { int idle; }"}};
  const std::vector<Diagnostic> warnings = build("#include <held.h>").diagnostics();
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_EQ(std::pair(warnings[0].file, warnings[0].line), std::pair(std::string{"held.h"}, 2));

  const fs::path header = tree.write("first/bad.h", "\n\n__device__ int x = oops;");
  EXPECT_ERROR(CompileError, header.native() + "(3): error: identifier \"oops\"",
               build("#include <bad.h>"));
  EXPECT_ERROR(CompileError, options.name + "(2): error: nowhere.h",
               build("\n#include <nowhere.h>"));
  EXPECT_ERROR(CompileError, "\"typo\"", program("").compile(CodeType::cubin, {"typo<int>"}));
}

TEST_F(Nvcc, DefinesNamesAndPathsStayText) {
  const std::string odd = "a $HOME `echo b` $(echo c);'d',e&*";
  tree.write(fs::path{odd} / (odd + ".h"), "#define FOUND 1");
  options.name = tree / odd / (odd + ".cu");
  options.include_paths = {tree / odd};
  options.defines = {fmt::format("TEXT=\"{}\"", odd), "BOTH=1,2"};
  for (const bool line_info : {false, true}) {
    options.line_info = line_info;
    EXPECT_THAT(value_of(fmt::format("#include <{}.h>\nconstexpr int both[] = {{BOTH}};\n"
                                     "#define VALUE (100 * both[FOUND] + sizeof(TEXT) - 1)",
                                     odd)),
                Pair(200 + odd.size(), miss));
  }
  options.extra = {"-Xptxas=$(echo -v)"};
  EXPECT_ERROR(ArgumentError, "to a shell", build(""));
}

TEST_F(Nvcc, StopsAtItsTimeLimitAndLeavesNothing) {
  const ScopedVariable limit{"KILN_NVCC_TIME_LIMIT", "1"};
  EXPECT_ERROR(TimeLimitError, "KILN_NVCC_TIME_LIMIT", endless().compile());
  EXPECT_THAT(children_of(::getpid()), IsEmpty());
  EXPECT_TRUE(fs::is_empty(scratch.path()));
}

TEST_F(Nvcc, RunsInTheService) {
  const CompileService service{{.max_workers = 1}};
  EXPECT_EQ(service.compile(small(1)).get().made_by(), Backend::nvcc);
  EXPECT_NE(small(1).compile().origin(), miss);
  options.backend.reset();
  EXPECT_EQ(service.compile(program("__device__ int n = __COUNTER__;")).get().made_by(),
            Backend::nvcc);
  EXPECT_EQ(log.count("is compiled by nvcc"), 1);
}

TEST_F(Nvcc, TheCacheFollowsEveryHeader) {
  const std::string source = "#include <sys/types.h>\n#define NAME \"value.h\"\n#include NAME";
  tree.write("second/value.h",
             "#if __has_include(<maybe.h>)\n#define VALUE 2\n#else\n#define VALUE 1\n#endif");
  EXPECT_THAT(value_of(source), Pair(1, miss));
  options.cache = reopened();
  EXPECT_THAT(value_of(source), Pair(1, disk));
  tree.write("first/maybe.h", "");
  EXPECT_THAT(value_of(source), Pair(2, miss));
  tree.write("src/value.h", "#ifndef VALUE\n#define VALUE 3\n#endif");
  EXPECT_THAT(value_of(source), Pair(3, miss));
  tree.write("first/sys/types.h", "#include_next <sys/types.h>\n#define VALUE 4");
  EXPECT_THAT(value_of(source), Pair(4, miss));
  EXPECT_THAT(value_of(source), Pair(4, memory));
}

TEST_F(Nvcc, TheCacheFollowsTheHostCompiler) {
  for (const int value : {1, 2}) {
    const ScopedVariable compiler{
        "NVCC_CCBIN", write_host_compiler(fmt::format("set -- -DVALUE={} \"$@\"", value))};
    EXPECT_THAT(value_of(""), Pair(value, miss));
    EXPECT_THAT(value_of(""), Pair(value, memory));
  }
}

TEST_F(Nvcc, AMissingHostCompilerIsNamed) {
  const ScopedVariable compiler{"NVCC_CCBIN", "no-such-compiler"};
  EXPECT_ERROR(ToolkitError, "Install g++, or set NVCC_CCBIN to one.\nno-such-compiler", build(""));
}

TEST_F(Nvcc, TheCommandShowsItAndWhatItMade) {
  tree.write("k.cu", "__global__ void k() {}");
  const auto json = [&](const std::string& arguments) {
    return nlohmann::json::parse(run("kiln " + arguments + " --json", tree.path()).output);
  };
  EXPECT_EQ(json("info")["nvcc"]["path"], toolkit_info().nvcc.path.native());
  EXPECT_EQ(json("compile k.cu --arch sm_90")["backend"], "nvrtc");
  EXPECT_EQ(json("compile k.cu --arch sm_90 --backend nvcc")["backend"], "nvcc");
}

}  // namespace
}  // namespace kiln::test
