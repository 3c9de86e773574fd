#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

const std::string shipped_source = R"(
  struct Pair { float a; int b; };
  extern "C" __global__ void plain(const double* x, Pair pair) {}
  namespace { template <class T> __global__ void hidden(T* y) { *y = __CUDA_ARCH__; } })";

ObjectCode fatbin_of(const std::string& text, ProgramOptions options,
                     const std::vector<std::string>& names = {}) {
  return Program{text, std::move(options)}.compile(CodeType::fatbin, names);
}

/// The targets of the PTX in it, which is plain text there.
std::vector<std::string> ptx_targets(const ObjectCode& code) {
  const std::string bytes{reinterpret_cast<const char*>(code.bytes().data()), code.bytes().size()};
  std::vector<std::string> targets;
  for (std::size_t at = 0; (at = bytes.find("\n.target ", at + 1)) != std::string::npos;) {
    targets.push_back(bytes.substr(at + 9, bytes.find('\n', at + 1) - at - 9));
  }
  return targets;
}

class Fatbin : public ::testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_NVFATBIN(); }

  TemporaryFolder folder;
};

TEST_F(Fatbin, KeepsExactSignaturesAndNamesThroughAFile) {
  const std::vector<std::string> names(has_cuda(12, 9) ? 1 : 0, "hidden<int>");
  fatbin_of(shipped_source, {.archs = {"sm_80", "sm_90"}}, names).save(folder / "k.kiln");
  const ObjectCode code = ObjectCode::from_file(folder / "k.kiln");
  EXPECT_EQ(code.type(), CodeType::fatbin);
  EXPECT_EQ(code.arch(), "");
  EXPECT_EQ(code.kernels().size(), 1 + names.size());
  EXPECT_EQ(code.kernel_info("plain").signature,
            compile(shipped_source).kernel_info("plain").signature);
  for (const std::string& name : names) {
    EXPECT_THAT(to_string(code.kernel_info(name)), HasSubstr("hidden<int>(int*)"));
  }
}

TEST_F(Fatbin, HasPtxOfTheNewestTargetThatLaterGpusRun) {
  EXPECT_THAT(ptx_targets(fatbin_of(shipped_source, {.archs = {"sm_90", "sm_80"}})),
              ElementsAre("sm_90"));
  EXPECT_THAT(ptx_targets(fatbin_of(shipped_source, {.archs = {"sm_80", "sm_90a"}})),
              ElementsAre("sm_80"));
  EXPECT_THAT(ptx_targets(fatbin_of(shipped_source, {.archs = {"sm_90", "compute_75"}})),
              ElementsAre("sm_75"));
  EXPECT_THAT(ptx_targets(fatbin_of(shipped_source, {.arch = "sm_90a"})), IsEmpty());

  const std::string ptx{compile(shipped_source, CodeType::ptx, {}, {.arch = "sm_80"}).text()};
  const Program program{ptx, SourceType::ptx, {.archs = {"sm_80", "sm_90"}}};
  EXPECT_THAT(ptx_targets(program.compile(CodeType::fatbin)), ElementsAre("sm_80"));
}

TEST_F(Fatbin, IsCachedWithItsHeadersAndComesFromTheServiceAlike) {
  folder.write("real.h", "using real = float;");
  const Program program{"#include <real.h>\n__global__ void k(real* x) {}",
                        {.include_paths = {folder.path()},
                         .cache = Cache{{.directory = folder / "cache"}},
                         .archs = {"sm_80", "sm_90"}}};
  const ObjectCode served = CompileService{}.compile(program, CodeType::fatbin).get();
  const ObjectCode found = program.compile(CodeType::fatbin);
  EXPECT_EQ(found.origin(), CacheOrigin::memory);
  EXPECT_EQ(found, served);
  folder.write("real.h", "using real = double;");
  EXPECT_THAT(signatures(program.compile(CodeType::fatbin)), ElementsAre("k(double*)"));
}

TEST_F(Fatbin, RefusesWhatOneFileCannotDescribe) {
  const ProgramOptions two{.archs = {"sm_80", "sm_90"}};
  EXPECT_ERROR(ArgumentError, "the parameters of k(S) differ for sm_90",
               fatbin_of("struct S { char c[__CUDA_ARCH__]; }; __global__ void k(S) {}", two));
  EXPECT_ERROR(ArgumentError, "archs gives the targets of a fatbin",
               Program(shipped_source, two).compile());
  EXPECT_ERROR(ArgumentError, "not both",
               fatbin_of(shipped_source, {.arch = "sm_90", .archs = {"sm_80"}}));
  EXPECT_ERROR(ArgumentError, "not a target", fatbin_of(shipped_source, {.archs = {"90"}}));
}

TEST_F(Fatbin, TheCommandMakesOneOfSeveralTargets) {
  folder.write("k.cu", shipped_source);
  EXPECT_EQ(
      run("kiln compile k.cu --arch sm_80 --arch sm_86,sm_90 -o k.kiln", folder.path()).status, 0);
  EXPECT_THAT(run("kiln inspect k.kiln", folder.path()).output,
              ::testing::ContainsRegex("fatbin.*plain.const double., Pair."));
  EXPECT_EQ(run("kiln compile k.cu --arch sm_80 --arch sm_90 --emit cubin", folder.path()).status,
            2);
}

}  // namespace
}  // namespace kiln::test
