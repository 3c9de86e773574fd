#include <nvJitLink.h>
#include <nvrtc.h>

#include <thread>

#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

static_assert(CodeProducer<Program> && CodeProducer<Linker>);

constexpr const char* divide = "__global__ void k(float* x) { *x = sinf(*x) / x[1]; }";

std::string ptx_of(const std::string& source, const ProgramOptions& options = {}) {
  return std::string{compile(source, CodeType::ptx, {}, options).text()};
}

template <class Exception>
Exception error_of(auto work) {
  try {
    work();
  } catch (const Exception& error) {
    return error;
  }
  throw std::logic_error{"it did not fail"};
}

TEST(Program, OptionsReachTheCompiler) {
  EXPECT_THAT(ptx_of(divide), Not(HasSubstr("sin.approx")));
  EXPECT_THAT(ptx_of(divide, {.fast_math = true}), HasSubstr("sin.approx"));
  EXPECT_THAT(ptx_of(divide, {.line_info = true}), HasSubstr(".loc"));
  EXPECT_THAT(ptx_of(divide, {.debug = true}), HasSubstr(", debug"));
  EXPECT_THAT(ptx_of(divide, {.extra = {"--prec-div=false"}}), HasSubstr("div.full"));
  EXPECT_THAT(ptx_of(divide, {.arch = "compute_80"}), HasSubstr(".target sm_80"));
  EXPECT_THAT(ptx_of("__device__ int x = F(A) + B + __cplusplus / 100;",
                     {.standard = 20, .defines = {"A=1 + 2", "B", "F(x)=(x) * 10000"}}),
              HasSubstr("x = 32021"));
}

TEST(Program, MaxRegistersCapsTheKernel) {
  const std::string hungry = R"(__global__ void k(volatile float* x) {
    float a[60]; for (int i = 0; i < 60; ++i) a[i] = x[i]; for (int i = 0; i < 60; ++i) x[i] = a[59 - i]; })";
  const auto registers = [&](int limit) {
    const ObjectCode code = compile(hungry, CodeType::cubin, {}, {.max_registers = limit});
    return code.kernel_info("k").resources.value_or(Resources{}).registers;
  };
  EXPECT_GT(registers(0), 32);
  EXPECT_EQ(registers(32), 32);
}

TEST(Program, FindsHeadersInMemoryThenBesideTheFileThenOnThePath) {
  const TemporaryFolder folder;
  const fs::path file = folder.write("src/k.cu", "#include \"v.h\"\n__device__ int x = V;");
  const auto value = [&](const kiln::Headers& headers) {
    const ProgramOptions options{
        .arch = "sm_90", .include_paths = {folder / "inc"}, .headers = headers};
    return std::string{Program::from_file(file, options).compile(CodeType::ptx).text()};
  };
  folder.write("inc/v.h", "#define V 1");
  EXPECT_THAT(value({}), HasSubstr("x = 1"));
  folder.write("src/v.h", "#define V 2");
  EXPECT_THAT(value({}), HasSubstr("x = 2"));
  EXPECT_THAT(value({{"v.h", "#define V 3"}}), HasSubstr("x = 3"));
}

TEST(Program, NameExpressionsFindKernelsAndVariables) {
  const ObjectCode code = compile(R"(
    using real = float;
    template <int N> __device__ int table[N];
    template <class T, int N = 4> __global__ void k(T* x) { *x = table<N>[0]; })",
                                  CodeType::cubin, {"k<real>", "&table<4>", "k<real>"});
  EXPECT_EQ(code.kernel_info("k<real>").name, "k<float, 4>");
  EXPECT_EQ(code.kernel_info("k<float,4>").lowered_name, "_Z1kIfLi4EEvPT_");
  EXPECT_EQ(code.lowered_name("table<4>"), "_Z5tableILi4EE");
}

TEST(Program, ErrorsCarryTheLogTheOptionsAndTheUsersLines) {
  const auto error = error_of<CompileError>([] {
    compile("#include \"a (1).h\"\n__global__ void k(Nope* x) {\n  int idle;\n  oops;\n}",
            CodeType::cubin, {},
            {.name = "k.cu", .headers = {{"a (1).h", "\n#error no: really"}}, .fast_math = true});
  });
  EXPECT_THAT(error.options(), ::testing::Contains("-use_fast_math"));
  EXPECT_THAT(error.what(), HasSubstr(error.log().substr(0, 20)));
  EXPECT_EQ(error.diagnostics().at(0),
            (Diagnostic{"a (1).h", 2, Severity::error, "#error directive: no: really"}));
}

TEST(Program, ErrorsNeverShowTheProbes) {
  for (const char* source :
       {"__global__ void k(Nope* x) {}", "__global__ void k() { if (1) {",
        "__global__ void k() {} /*", "__global__ void k() {} struct S {}",
        "__global__ void k() {}\n#if 1\n", "__global__ void k() {} namespace n {"}) {
    for (const auto backend : {std::optional<Backend>{}, std::optional{Backend::nvrtc}}) {
      const auto error = error_of<CompileError>(
          [&] { compile(source, CodeType::cubin, {}, {.backend = backend}); });
      EXPECT_THAT(error.log(), Not(HasSubstr("__kiln"))) << source;
      EXPECT_THAT(error.diagnostics(), Not(IsEmpty())) << source;
    }
  }
  const auto error =
      error_of<CompileError>([] { compile(divide, CodeType::cubin, {"typo<int>"}); });
  EXPECT_THAT(error.log(), ::testing::AllOf(HasSubstr("typo"), Not(HasSubstr("__kiln"))));
}

TEST(Program, ErrorsOfTheAssemblerAndOfFlagsAreParsedToo) {
  const auto assembler = error_of<CompileError>(
      [] { compile("__device__ int f(int); __global__ void k(int* x) { *x = f(1); }"); });
  EXPECT_EQ(assembler.diagnostics().at(0).message, "Unresolved extern function 'f(int)'");
  const auto flag =
      error_of<CompileError>([] { compile("", CodeType::cubin, {}, {.extra = {"--nope"}}); });
  EXPECT_THAT(flag.diagnostics().at(0).message, HasSubstr("--nope"));
}

TEST(Program, WarningsComeWithTheCodeOrStopIt) {
  const std::string source = "[[deprecated]] __global__ void k() {\n int idle; }";
  EXPECT_THAT(compile(source).diagnostics(),
              ElementsAre(Diagnostic{"program.cu", 2, Severity::warning,
                                     "variable \"idle\" was declared but never referenced"}));
  EXPECT_ERROR(CompileError, "idle",
               compile(source, CodeType::cubin, {}, {.warnings_as_errors = true}));
}

TEST(Program, RefusesBadOptionsAndText) {
  const auto with = [](const ProgramOptions& options) {
    compile("", CodeType::cubin, {}, options);
  };
  EXPECT_ERROR(ArgumentError, "arch is \"90\", which is not a target", with({.arch = "90"}));
  EXPECT_ERROR(ArgumentError, "virtual target", with({.arch = "compute_90"}));
  EXPECT_ERROR(ToolkitError, toolkit_info().nvrtc.path.native(), with({.arch = "sm_20"}));
  EXPECT_ERROR(ArgumentError, "standard is 98", with({.standard = 98}));
  EXPECT_ERROR(ArgumentError, "\"-DX\" is not NAME", with({.defines = {"-DX"}}));
  EXPECT_ERROR(ArgumentError, "max_registers is -1", with({.max_registers = -1}));
  EXPECT_ERROR(ArgumentError, "as the arch option", with({.extra = {"-arch=sm_80"}}));
  EXPECT_ERROR(ArgumentError, "not object", compile("", CodeType::object));
  EXPECT_ERROR(ArgumentError, "must be one line", compile("", CodeType::cubin, {" "}));
  EXPECT_ERROR(ArgumentError, "NUL byte on line 2", compile({"a\n\0b", 4}));
  EXPECT_ERROR(ArgumentError, "UTF-16", compile("\xFF\xFE"));
}

TEST(Program, TheTargetIsTheOptionThenTheEnvironment) {
  const ScopedVariable arch{"KILN_ARCH", "sm_80"};
  EXPECT_EQ(Program{divide}.compile().arch(), "sm_80");
  EXPECT_EQ(compile(divide).arch(), "sm_90");
  const ScopedVariable wrong{"KILN_ARCH", "hopper"};
  EXPECT_ERROR(ArgumentError, "KILN_ARCH is \"hopper\"", Program{divide}.compile());
}

TEST(Program, ItsHandleCompilesToTheSameCodeInTheSameLibrary) {
  const Program program{divide, SourceType::cpp, {.arch = "sm_90"}};
  const NativeHandle handle = program.handle();
  EXPECT_EQ(program.backend(), Backend::nvrtc);
  EXPECT_EQ(handle.address(), program.handle().address());
  EXPECT_ERROR(ArgumentError, "a handle of nvrtc, not of nvjitlink", handle.get<nvJitLinkHandle>());
  EXPECT_ERROR(ArgumentError, "no function named nope", handle.function<void()>("nope"));

  const std::vector<std::string> flags = program.flags(CodeType::ptx);
  std::vector<const char*> pointers;
  std::ranges::transform(flags, std::back_inserter(pointers), &std::string::c_str);
  auto* const native = handle.get<nvrtcProgram>();
  ASSERT_EQ(handle.function<decltype(nvrtcCompileProgram)>("nvrtcCompileProgram")(
                native, static_cast<int>(flags.size()), pointers.data()),
            NVRTC_SUCCESS);
  std::vector<char> text(1 << 16);
  handle.function<decltype(nvrtcGetPTX)>("nvrtcGetPTX")(native, text.data());
  EXPECT_EQ(text.data(), program.compile(CodeType::ptx).text());
}

TEST(Program, CompilesPtxThroughTheLinker) {
  const Program program{ptx_of(divide), SourceType::ptx, {.arch = "sm_90"}};
  EXPECT_EQ(program.backend(), Backend::nvjitlink);
  EXPECT_NE(program.handle().get<nvJitLinkHandle>(), nullptr);
  EXPECT_THAT(signatures(program.compile()), ElementsAre("k(float*)"));
  EXPECT_ERROR(ArgumentError, "only to a finished cubin", program.compile(CodeType::ltoir));
}

TEST(Program, ErrorsInPtxHaveTheirLines) {
  const Program program{".version 8.0\n.target sm_90\n.address_size 64\n.entry k() {\n nope;\n}",
                        SourceType::ptx,
                        {.name = "k.ptx", .arch = "sm_90"}};
  const Diagnostic first = error_of<CompileError>([&] { program.compile(); }).diagnostics().at(0);
  EXPECT_EQ(first.line, 5);
  EXPECT_EQ(first.file, "k.ptx");
}

TEST(Program, PtxFromANewerCudaNamesTheLibrariesAndTheCure) {
  const Program program{
      ".version 99.0\n.target sm_90\n.address_size 64\n", SourceType::ptx, {.arch = "sm_90"}};
  EXPECT_ERROR(ToolkitError, toolkit_info().nvjitlink.path.native(), program.compile());
  EXPECT_ERROR(ToolkitError, "Set CUDA_HOME", program.compile());
}

TEST(Program, CompilesOnManyThreadsAtOnce) {
  const Program program{
      "template <int N> __global__ void k(int* x) { *x = N; }", SourceType::cpp, {.arch = "sm_90"}};
  std::vector<std::jthread> threads;
  while (threads.size() < 8) {
    threads.emplace_back([&, name = template_name("k", static_cast<int>(threads.size()))] {
      EXPECT_THAT(signatures(program.compile(CodeType::cubin, {name})),
                  ElementsAre(name + "(int*)"));
    });
  }
}

TEST(Program, TakesCpp23WhereTheCompilerDoes) {
  const auto compile_cpp23 = [] {
    return compile(
        "#include <cstddef>\nstruct M { __device__ int operator[](int i, int j) { return i + j; } "
        "};\n"
        "__global__ void k(std::size_t* x) { *x = M{}[1, 2]; }",
        CodeType::cubin, {}, {.standard = 23, .backend = Backend::nvrtc});
  };
  if (has_cuda(13, 3)) {
    EXPECT_THAT(signatures(compile_cpp23()), ElementsAre("k(unsigned long*)"));
  } else {
    EXPECT_ERROR(ArgumentError, "C++23 needs CUDA 13.3", compile_cpp23());
  }
}

TEST(Program, RefusesATileKernelUnlessItIsLeftOut) {
  const std::string tile = "#define TILE __tile_global__\nTILE void t(int* x) { *x = 1; }\n";
  const std::string plain = "__global__ void k(int tile_global) {}";
  EXPECT_ERROR(CompileError, "has a tile kernel", compile(tile + plain));
  if (has_cuda(13, 3)) {
    EXPECT_ERROR(
        CompileError, "has a tile kernel",
        compile(tile + plain, CodeType::cubin, {}, {.standard = 20, .extra = {"--enable-tile"}}));
  }
  EXPECT_THAT(signatures(compile("#ifdef __CUDACC_TILE__\n" + tile + "#endif\n" + plain)),
              ElementsAre("k(int)"));
}

}  // namespace
}  // namespace kiln::test
