#include <nvJitLink.h>

#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

ObjectCode caller(CodeType type) {
  return compile(R"(
    using real = float;
    __device__ float spare = 1;
    namespace user { __device__ float term(float); }
    template <class T> __global__ void apply(T* x) { *x = user::term(*x); }
    extern "C" __global__ void other(const double* x, long long n) {})",
                 type, {"apply<real>"}, {.name = "caller.cu", .relocatable = true});
}

ObjectCode callee(CodeType type) {
  return compile("namespace user { __device__ float term(float x) { return 3 / x; } }", type, {},
                 {.relocatable = true});
}

std::string lto_ptx(LinkerOptions options) {
  options.arch = "sm_90";
  return std::string{Linker{{caller(CodeType::ltoir), callee(CodeType::ltoir)}, options}
                         .link(CodeType::ptx)
                         .text()};
}

TEST(Linker, KeepsNamesAndSignaturesWhateverTheInputs) {
  for (const CodeType first : {CodeType::cubin, CodeType::ptx, CodeType::ltoir}) {
    for (const CodeType second : {CodeType::cubin, CodeType::ptx, CodeType::ltoir}) {
      const ObjectCode linked = Linker{{caller(first), callee(second)}, {.arch = "sm_90"}}.link();
      EXPECT_THAT(signatures(linked),
                  ElementsAre("apply<float>(float*)", "other(const double*, long long)"));
      EXPECT_TRUE(linked.kernel_info("apply<real>").resources.has_value());
    }
  }
}

TEST(Linker, LtoInlinesAcrossInputs) {
  const std::string text = lto_ptx({.lto = true});
  EXPECT_THAT(text, HasSubstr("div.rn.f32"));
  EXPECT_THAT(text, Not(HasSubstr("call.uni")));
}

TEST(Linker, LtoDropsWhatIsNotUsed) {
  const std::string text =
      lto_ptx({.kernels_used = {"apply<real>"}, .drop_unused_variables = true});
  EXPECT_THAT(text, HasSubstr("apply"));
  for (const char* const unused : {"other", "spare"}) {
    EXPECT_EQ(text.find(unused) == std::string::npos, has_cuda(12, 4)) << unused;
  }
  EXPECT_ERROR(ArgumentError, "have only:\n  apply<float>(float*)",
               lto_ptx({.kernels_used = {"typo"}}));
}

TEST(Linker, LtoIsOnOrOffAsTheInputsNeed) {
  for (const CodeType type : {CodeType::cubin, CodeType::ptx, CodeType::ltoir}) {
    for (const bool lto : {false, true}) {
      EXPECT_EQ(Linker({caller(type), callee(type)}, {.arch = "sm_90", .lto = lto})
                    .link()
                    .kernels()
                    .size(),
                2);
    }
  }
}

TEST(Linker, LtoFollowsWhatAContainerHolds) {
  SKIP_WITHOUT_NVCC();
  const TemporaryFolder folder;
  folder.write("f.cu", "namespace user { __device__ float term(float x) { return 3 / x; } }");
  for (const std::string flags : {"-dc -arch=sm_90", "-dc -gencode arch=compute_90,code=lto_90",
                                  "-rdc=true -fatbin -arch=sm_90",
                                  "-rdc=true -fatbin -gencode arch=compute_90,code=lto_90"}) {
    ASSERT_EQ(run(nvcc() + " f.cu -o f.bin " + flags, folder.path()).status, 0);
    for (const bool lto : {false, true}) {
      const Linker linker{{caller(CodeType::cubin), ObjectCode::from_file(folder / "f.bin")},
                          {.arch = "sm_90", .lto = lto}};
      EXPECT_NO_THROW(linker.link()) << flags << ", lto " << lto;
    }
  }
}

TEST(Linker, TakesASpecificTargetFromItsInputs) {
  const ScopedVariable target{"KILN_ARCH", "sm_90"};
  for (const CodeType type : {CodeType::cubin, CodeType::ptx, CodeType::ltoir}) {
    const ObjectCode input =
        compile(R"(__global__ void k() { asm volatile("wgmma.fence.sync.aligned;"); })", type, {},
                {.arch = "sm_90a", .relocatable = true});
    EXPECT_EQ(Linker{{input}}.link().arch(), "sm_90a") << to_string(type);
    if (type == CodeType::ptx) {
      EXPECT_EQ(Program(std::string{input.text()}, SourceType::ptx).compile().arch(), "sm_90a");
    }
  }
}

TEST(Linker, TakesTheOneTargetOfItsInputsWhereThereIsNoOther) {
  const TemporaryFolder folder;
  caller(CodeType::ltoir).save(folder / "a.kiln");
  callee(CodeType::cubin).save(folder / "b.kiln");
  EXPECT_THAT(run("env -u KILN_ARCH CUDA_VISIBLE_DEVICES= kiln link a.kiln b.kiln -o c.cubin && "
                  "kiln inspect c.cubin",
                  folder.path())
                  .output,
              HasSubstr("for sm_90"));
}

TEST(Linker, AddsTheDeviceRuntimeForKernelsThatLaunchKernels) {
  EXPECT_ERROR(CompileError, "--rdc", compile("__global__ void k() { k<<<1, 1>>>(); }"));
  if (!has_cuda(12, 9)) {
    GTEST_SKIP() << "older wheels lack the device runtime";
  }
  for (const CodeType type : {CodeType::cubin, CodeType::ptx, CodeType::ltoir}) {
    const ObjectCode input = compile(
        "__global__ void child(int* y) { *y = 7; }\n"
        "__global__ void parent(int* y) { child<<<1, 1>>>(y); }",
        type, {}, {.relocatable = true});
    EXPECT_THAT(signatures(Linker{{input}, {.arch = "sm_90"}}.link()),
                ElementsAre("child(int*)", "parent(int*)"));
  }
}

TEST(Linker, NamesAnInputOfAnotherTarget) {
  for (const CodeType type : {CodeType::cubin, CodeType::ptx, CodeType::ltoir}) {
    EXPECT_ERROR(LinkError, "caller.cu was made for sm_90, and cannot be linked for sm_80",
                 Linker({caller(type), callee(type)}, {.arch = "sm_80"}).link());
  }
}

TEST(Linker, ErrorsAreDemangledAndParsed) {
  for (const CodeType type : {CodeType::cubin, CodeType::ptx, CodeType::ltoir}) {
    try {
      Linker{{caller(type)}, {.arch = "sm_90"}}.link();
      FAIL();
    } catch (const LinkError& error) {
      if (has_cuda(12, 9)) {
        EXPECT_THAT(error.diagnostics().at(0).message, HasSubstr("user::term(float)"));
      } else {
        EXPECT_THAT(error.log(), ::testing::ContainsRegex("user::term|the cause to stderr"));
      }
      EXPECT_THAT(error.options(), ::testing::Contains("-arch=sm_90"));
    }
  }
}

TEST(Linker, RefusesADefinitionThatComesTwice) {
  for (const CodeType type : {CodeType::cubin, CodeType::ptx, CodeType::ltoir}) {
    EXPECT_ERROR(LinkError, "user::term(float)",
                 Linker({caller(type), callee(type), callee(type)}, {.arch = "sm_90"}).link());
  }
}

TEST(Linker, RefusesWhatItCannotDo) {
  const ObjectCode input = callee(CodeType::cubin);
  EXPECT_ERROR(ArgumentError, "at least one input", Linker{std::vector<ObjectCode>{}});
  EXPECT_ERROR(ArgumentError, "only LTO", Linker({input}, {.arch = "sm_90"}).link(CodeType::ptx));
  EXPECT_ERROR(ArgumentError, "not ltoir",
               Linker({input}, {.arch = "sm_90"}).link(CodeType::ltoir));
  EXPECT_ERROR(LinkError, "-nope", Linker({input}, {.arch = "sm_90", .extra = {"-nope"}}).link());
  EXPECT_ERROR(LinkError, "sm_80", Linker({input}, {.arch = "sm_80"}).link());
  EXPECT_ERROR(
      ArgumentError, "LTO needs nvJitLink",
      Linker({callee(CodeType::ltoir)}, {.arch = "sm_90", .backend = Backend::driver}).link());
}

TEST(Linker, ItsHandleHasTheInputsAndOutlivesIt) {
  const NativeHandle handle =
      Linker{{caller(CodeType::cubin), callee(CodeType::cubin)}, {.arch = "sm_90"}}.handle();
  EXPECT_EQ(handle.backend(), Backend::nvjitlink);
  EXPECT_EQ(handle.function<decltype(nvJitLinkComplete)>("nvJitLinkComplete")(
                handle.get<nvJitLinkHandle>()),
            NVJITLINK_SUCCESS);
}

}  // namespace
}  // namespace kiln::test
