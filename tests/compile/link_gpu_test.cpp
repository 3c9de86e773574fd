#include "helpers/gpu_test.hpp"

namespace kiln::test {
namespace {

constexpr const char* caller = R"(
  __device__ int twice(int);
  template <class T> __global__ void apply(T* value) { *value = twice(*value); })";
constexpr const char* callee = "__device__ int twice(int x) { return 2 * x; }";

class LinkOnGpu : public GpuTest {
 protected:
  static std::vector<ObjectCode> parts(CodeType type) {
    const ProgramOptions options{.arch = device().arch(), .relocatable = true};
    return {compile(caller, type, {"apply<int>"}, options), compile(callee, type, {}, options)};
  }

  int apply_to_21(const ObjectCode& code, std::string_view name = "apply<int>") const {
    const Buffer value{stream(), std::vector{21}};
    launch(stream(), {}, Module{code}.kernel(name), value);
    return value.to_vector(stream()).at(0);
  }
};

TEST_F(LinkOnGpu, EveryTypeOfInputLinksAndRuns) {
  for (const CodeType type : {CodeType::cubin, CodeType::ptx, CodeType::ltoir}) {
    EXPECT_EQ(apply_to_21(Linker{parts(type)}.link()), 42) << to_string(type);
  }
}

TEST_F(LinkOnGpu, PtxLoadsAsItIsAndAsAProgram) {
  const ObjectCode ptx = Linker{parts(CodeType::ltoir)}.link(CodeType::ptx);
  EXPECT_EQ(apply_to_21(ptx), 42);
  EXPECT_EQ(apply_to_21(Program{std::string{ptx.text()}, SourceType::ptx}.compile()), 42);
}

TEST_F(LinkOnGpu, TheDriverLinksToo) {
  for (const CodeType type : {CodeType::cubin, CodeType::ptx}) {
    const Linker linker{parts(type),
                        {.line_info = true, .max_registers = 32, .backend = Backend::driver}};
    EXPECT_EQ(apply_to_21(linker.link()), 42);
    EXPECT_NE(linker.handle().get<CUlinkState_st*>(), nullptr);
  }
}

TEST_F(LinkOnGpu, TheDriversLinkErrorsAreDemangled) {
  EXPECT_ERROR(LinkError, "twice(int)",
               Linker({parts(CodeType::cubin).front()}, {.backend = Backend::driver}).link());
}

TEST_F(LinkOnGpu, AKernelLaunchesAKernelLinkedOrNot) {
  const char* const source = R"(
    __global__ void child(int* value) { *value *= 2; }
    __global__ void parent(int* value) { child<<<1, 1>>>(value); })";
  for (const CodeType type : {CodeType::cubin, CodeType::ptx, CodeType::ltoir}) {
    const ObjectCode code =
        compile(source, type, {}, {.arch = device().arch(), .relocatable = true});
    EXPECT_EQ(apply_to_21(Linker{{code}}.link(), "parent"), 42) << to_string(type);
    if (type != CodeType::ltoir) {
      EXPECT_EQ(apply_to_21(code, "parent"), 42) << to_string(type);
    }
  }
}

TEST_F(LinkOnGpu, CodeForAnotherGpuSaysSoWhenUsed) {
  const std::string other = device().compute_capability() / 10 == 8 ? "sm_90" : "sm_80";
  const ObjectCode code =
      compile("__global__ void k(int*) {}", CodeType::cubin, {}, {.arch = other});
  EXPECT_ERROR(ToolkitError, "Compile for this device", apply_to_21(code, "k"));
}

TEST_F(LinkOnGpu, FatbinsFromNvccRunCompressedOrNot) {
  SKIP_WITHOUT_NVCC();
  const TemporaryFolder folder;
  folder.write("k.cu", "__global__ void twice(int* value) { *value *= 2; }");
  for (const char* flag : {"--no-compress", "-Xfatbin=--compress-all"}) {
    const std::string command = nvcc() + " -fatbin k.cu -arch=" + device().arch() + " " + flag;
    ASSERT_EQ(run(command, folder.path()).status, 0);
    const ObjectCode code = ObjectCode::from_file(folder / "k.fatbin");
    EXPECT_EQ(to_string(Module{code}.kernels().at(0).info()), "twice(int*)");
    EXPECT_EQ(apply_to_21(code, "twice"), 42);
  }
}

}  // namespace
}  // namespace kiln::test
