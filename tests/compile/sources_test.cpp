#include <sstream>

#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

struct Source {
  std::string name;
  std::string remarks;
  std::string text;

  bool has(std::string_view remark) const { return remarks.find(remark) != std::string::npos; }
  int standard() const {
    return has("c++") ? std::stoi(remarks.substr(remarks.find("c++") + 3)) : 17;
  }
};

void PrintTo(const Source& source, std::ostream* out) { *out << source.name; }

std::vector<Source> sources_in(const std::string& file) {
  std::vector<Source> sources;
  std::istringstream lines{test_data(file)};
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("//// ")) {
      const std::size_t end = std::min(line.size(), line.find_first_of(" :", 5));
      sources.push_back({line.substr(5, end - 5),
                         line.substr(std::min(line.size(), line.find_first_not_of(": ", end))),
                         ""});
    } else if (!sources.empty()) {
      sources.back().text += line + "\n";
    }
  }
  return sources;
}

Outcome judge(const Source& source) {
  const TemporaryFolder folder;
  folder.write("k.cu", source.text);
  return run(nvcc() + " -arch=sm_90 -ptx k.cu -std=c++" + std::to_string(source.standard()) +
                 (source.has("relaxed") ? " --expt-relaxed-constexpr" : ""),
             folder.path());
}

using Accepted = ::testing::TestWithParam<Source>;
using Refused = ::testing::TestWithParam<Source>;

TEST_P(Accepted, ByKilnWithoutWarningsAndIsCached) {
  const Source& source = GetParam();
  if (const std::size_t at = source.remarks.find("cuda12.");
      source.has("cuda12.") && !has_cuda(12, std::stoi(source.remarks.substr(at + 7)))) {
    GTEST_SKIP() << "needs " << source.remarks.substr(at);
  }
  const ProgramOptions options{.standard = source.standard(), .cache = Cache{{.max_size = 0}}};
  EXPECT_EQ(compile(source.text, CodeType::cubin, {}, options).log(), "");
  EXPECT_EQ(compile(source.text, CodeType::cubin, {}, options).origin(), CacheOrigin::memory);
  if (!nvcc().empty() && !source.has("nvrtc")) {
    const Outcome verdict = judge(source);
    EXPECT_EQ(verdict.status, 0) << verdict.errors;
  }
}

TEST_P(Refused, ByKilnWithTheCause) {
  const Source& source = GetParam();
  EXPECT_ERROR(CompileError, source.remarks, compile(source.text));
  EXPECT_THROW(compile(source.text, CodeType::ptx), CompileError);
  EXPECT_THROW(compile(source.text, CodeType::ltoir), CompileError);
  if (!nvcc().empty()) {
    EXPECT_NE(judge(source).status, 0);
  }
}

INSTANTIATE_TEST_SUITE_P(, Accepted, ::testing::ValuesIn(sources_in("accepted_sources.cu")),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, Refused, ::testing::ValuesIn(sources_in("refused_sources.cu")),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace kiln::test
