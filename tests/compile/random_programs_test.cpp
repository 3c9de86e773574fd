// nvcc judges what Kiln makes of programs that mix host and device declarations.

#include <set>
#include <sstream>

#include "helpers/random_program.hpp"
#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

/// The lines of PTX that declare its arrays with their values, and its kernels with their
/// parameters. NVRTC also defines scalar constants and libcu++'s tags, which nvcc leaves out.
std::multiset<std::string> declarations_in(std::string_view ptx) {
  std::multiset<std::string> found;
  std::istringstream lines{std::string{ptx}};
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(".visible ") || line.starts_with(".weak ")) {
      line.erase(0, line.find(' ') + 1);
    }
    if ((line.starts_with(".global") && line.find('[') != std::string::npos &&
         line.find("4cuda3") == std::string::npos) ||
        line.starts_with(".entry") ||
        (line.starts_with("\t.param") && line.find("_param_") != std::string::npos)) {
      found.insert(line);
    }
  }
  return found;
}

std::optional<ObjectCode> try_to_compile(const std::string& source,
                                         std::optional<Backend> backend) {
  try {
    return compile(source, CodeType::ptx, {}, {.backend = backend});
  } catch (const CompileError&) {
    return std::nullopt;
  }
}

using RandomProgram = ::testing::TestWithParam<unsigned>;

TEST_P(RandomProgram, MeansWhatItMeansToNvcc) {
  SKIP_WITHOUT_NVCC();
  const CapturedLog quiet;
  const std::string source = random_program(GetParam());
  SCOPED_TRACE(source);
  const TemporaryFolder folder;
  folder.write("k.cu", source);
  const Outcome verdict = run(nvcc() + " -arch=sm_90 -std=c++17 -ptx k.cu", folder.path());
  const auto by_default = try_to_compile(source, std::nullopt);
  const auto by_nvrtc = try_to_compile(source, Backend::nvrtc);
  // NVRTC alone may refuse any program, or say what it could not do.
  const bool warns = by_nvrtc && by_nvrtc->log().find("nvcc") != std::string::npos;

  ASSERT_EQ(by_default.has_value(), verdict.status == 0) << verdict.errors;
  if (!by_default) {
    EXPECT_TRUE(!by_nvrtc || warns) << verdict.errors;
    return;
  }
  const auto expected = declarations_in(read_text(folder / "k.ptx"));
  ASSERT_THAT(expected, ::testing::Contains(HasSubstr("facts")));
  EXPECT_EQ(declarations_in(by_default->text()), expected);
  if (by_nvrtc && !warns) {
    EXPECT_EQ(declarations_in(by_nvrtc->text()), expected);
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomProgram, ::testing::Range(1U, 41U));

// Otherwise nvcc would only be compared with itself.
TEST(RandomPrograms, OftenStayOnNvrtc) {
  const CapturedLog quiet;
  int count = 0;
  for (unsigned seed = 1; seed <= 20; ++seed) {
    const auto code = try_to_compile(random_program(seed), Backend::nvrtc);
    count += code && code->log().find("nvcc") == std::string::npos ? 1 : 0;
  }
  EXPECT_GE(count, 7);
}

}  // namespace
}  // namespace kiln::test
