#include <random>

#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

constexpr const char* source = R"(
  struct Pair { int a; double b; };
  __device__ int total;
  template <class T> __global__ void scale(T* x, T by) { int unused; *x *= by; }
  extern "C" __global__ void tile(const Pair* pairs, Pair extra, float weight, int* out) {
    __shared__ int staged[300];
    staged[threadIdx.x] = pairs->a * weight;
    __syncthreads();
    *out = total += staged[extra.a];
  })";

ObjectCode from_text(std::string_view bytes) {
  return ObjectCode::from_bytes(std::as_bytes(std::span{bytes}));
}

TEST(ObjectCode, KnowsACubinsResourcesWithoutAGpu) {
  for (const char* arch : {"sm_75", "sm_90", "sm_90a"}) {
    const ObjectCode code = compile(source, CodeType::cubin, {}, {.arch = arch});
    const Resources used = code.kernel_info("tile").resources.value_or(Resources{});
    EXPECT_EQ(code.arch(), arch);
    EXPECT_EQ(used.shared_memory, 1200);
    EXPECT_THAT(used.registers, ::testing::AllOf(::testing::Gt(4), ::testing::Lt(33)));
  }
}

TEST(ObjectCode, SurvivesSavingWhole) {
  const TemporaryFolder folder;
  for (const CodeType type : {CodeType::cubin, CodeType::ptx, CodeType::ltoir}) {
    const ObjectCode code = compile(source, type, {"scale< float >"});
    code.save(folder / "code.kiln");
    const ObjectCode loaded = ObjectCode::from_file(folder / "code.kiln");
    EXPECT_EQ(loaded, code);
    EXPECT_EQ(loaded.lowered_name("scale< float >"), "_Z5scaleIfEvPT_S0_");
    EXPECT_EQ(loaded.diagnostics().size(), 1);
  }
}

TEST(ObjectCode, OpensTheGoldenFileOfVersion1) {
  const std::string& golden = test_data("object_code_v1.kiln");
  const ObjectCode code = from_text(golden);
  EXPECT_EQ(code.type(), CodeType::cubin);
  EXPECT_EQ(code.arch(), "sm_90");
  EXPECT_EQ(code.name(), "golden.cu");
  EXPECT_THAT(signatures(code),
              ElementsAre("scale<float>(float*, float)", "tile(const Pair*, Pair, float, int*)"));
  EXPECT_EQ(code.kernel_info("tile").signature.parameters.at(0),
            (Parameter{"pairs",
                       {TypeKind::pointer, 8, "const Pair*"},
                       {TypeKind::structure, 16, "Pair"},
                       true}));
  EXPECT_EQ(code.kernel_info("tile").resources.value_or(Resources{}).shared_memory, 1200);
  EXPECT_EQ(code.lowered_name("scale<float>"), "_Z5scaleIfEvPT_S0_");
  EXPECT_EQ(code.lowered_name("total"), "total");
  EXPECT_EQ(code.diagnostics().at(0).line, 4);
  EXPECT_THAT(code.log(), HasSubstr("unused"));
  EXPECT_EQ(ObjectCode::from_bytes(code.bytes()).kernels().size(), 2);
  EXPECT_EQ(code.made_by(), std::nullopt);
}

TEST(ObjectCode, OpensTheGoldenFileOfVersion2) {
  const ObjectCode code = from_text(test_data("object_code_v2.kiln"));
  EXPECT_THAT(signatures(code), ElementsAre("scale<float>(float*, float)"));
  EXPECT_EQ(code.made_by(), Backend::nvcc);
}

TEST(ObjectCode, OpensTheGoldenFileOfVersion3) {
  const ObjectCode code = from_text(test_data("object_code_v3.kiln"));
  EXPECT_THAT(signatures(code), ElementsAre("scale<float4>(float4*, int)"));
  EXPECT_EQ(code.kernels().at(0).signature.parameters.at(0).pointee_alignment, 16);
  EXPECT_EQ(code.made_by(), Backend::nvrtc);
}

TEST(ObjectCode, RefusesASavedFileWithAnyByteChangedOrMissing) {
  std::vector<std::byte> saved = compile("__global__ void k() {}", CodeType::ptx).serialize();
  for (std::size_t at = 0; at < saved.size(); ++at) {
    EXPECT_THROW(ObjectCode::from_bytes(std::span{saved}.first(at)), FormatError) << at;
    saved[at] ^= std::byte{0x10};
    EXPECT_THROW(ObjectCode::from_bytes(saved), FormatError) << at;
    saved[at] ^= std::byte{0x10};
  }
}

TEST(ObjectCode, BareCodeTellsWhatItReveals) {
  const auto bare = [](CodeType type) {
    return ObjectCode::from_bytes(compile(source, type, {"scale<float>"}).bytes(), type);
  };
  EXPECT_THAT(signatures(bare(CodeType::cubin)),
              ElementsAre("scale<float>(float*, float)",
                          "tile(8-byte value, 16-byte value, 4-byte value, 8-byte value)"));
  EXPECT_EQ(signatures(bare(CodeType::ptx)).at(1),
            "tile(64-bit integer or pointer, 16-byte value, float32, 64-bit integer or pointer)");
  EXPECT_THAT(bare(CodeType::ltoir).kernels(), IsEmpty());
}

TEST(ObjectCode, ADamagedCubinIsReadOrRefusedButNeverCrashes) {
  const ObjectCode code = compile(source);
  std::mt19937 random{7};
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::vector<std::byte> bytes{code.bytes().begin(), code.bytes().end()};
    for (int flips = 0; flips < 8; ++flips) {
      bytes[random() % bytes.size()] = static_cast<std::byte>(random());
    }
    try {
      ObjectCode::from_bytes(bytes);
    } catch (const FormatError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
  EXPECT_ERROR(FormatError, "truncated", ObjectCode::from_bytes(code.bytes().first(1000)));
}

TEST(ObjectCode, SaysWhatIsWrongWithItsInput) {
  EXPECT_ERROR(FormatError, "it is empty", from_text(""));
  EXPECT_ERROR(FormatError, "is not a cubin, PTX", from_text("__global__ void k() {}"));
  EXPECT_ERROR(FormatError, "it is cubin, not ptx",
               ObjectCode::from_bytes(compile(source).bytes(), CodeType::ptx));
  EXPECT_ERROR(FileError, "/no/such.cubin: No such file", ObjectCode::from_file("/no/such.cubin"));
  EXPECT_ERROR(FileError, "cannot write /no/such.kiln", compile(source).save("/no/such.kiln"));
  EXPECT_ERROR(ArgumentError, "only ptx is text", compile(source).text());
}

TEST(ObjectCode, AnUnknownKernelListsThoseThatExist) {
  const ObjectCode code = compile("__global__ void twin(int*) {} __global__ void twin(float*) {}");
  EXPECT_ERROR(ArgumentError,
               "no kernel named twins; its kernels are:\n  twin(float*)\n  twin(int*)",
               code.kernel_info("twins"));
  EXPECT_ERROR(ArgumentError, "has 2 kernels named twin", code.kernel_info("twin"));
  EXPECT_ERROR(ArgumentError, "name expressions given to compile()", code.kernel_info("k<int>"));
  EXPECT_EQ(code.lowered_name("twin(float *)"), "_Z4twinPf");
}

TEST(ObjectCode, TakesFatbinsObjectsAndLibrariesFromNvcc) {
  SKIP_WITHOUT_NVCC();
  const TemporaryFolder folder;
  folder.write("f.cu", "__device__ int f(int x) { return x; } __global__ void own(float*) {}");
  const std::string command = nvcc() + " -arch=sm_90 -rdc=true --no-compress f.cu";
  ASSERT_EQ(run(command + " -c && ar rc f.a f.o && " + command + " -fatbin", folder.path()).status,
            0);
  EXPECT_THAT(signatures(ObjectCode::from_file(folder / "f.fatbin")), ElementsAre("own(float*)"));

  const ObjectCode user =
      compile("__device__ int f(int); __global__ void k(int* x) { *x = f(*x); }", CodeType::cubin,
              {}, {.relocatable = true});
  for (const auto& [file, type] : {std::pair{"f.fatbin", CodeType::fatbin},
                                   {"f.o", CodeType::object},
                                   {"f.a", CodeType::library}}) {
    const ObjectCode input = ObjectCode::from_file(folder / file, type);
    EXPECT_THAT(signatures(Linker({user, input}, {.arch = "sm_90"}).link()),
                ElementsAre("k(int*)", "own(float*)"));
  }
}

}  // namespace
}  // namespace kiln::test
