#include <sstream>

#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

struct Source {
  std::string name;
  std::string remarks;
  std::string text;

  bool has(std::string_view remark) const { return remarks.find(remark) != std::string::npos; }
  bool suits_the_toolkit() const {
    return !has("cuda12.") || has_cuda(12, std::stoi(remarks.substr(remarks.find("cuda12.") + 7)));
  }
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

std::vector<Source> sources_with_assertions() {
  std::vector<Source> sources = sources_in("accepted_sources.cu");
  std::erase_if(sources, [](const Source& source) {
    return source.text.find("static_assert") == std::string::npos;
  });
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
using Asserting = ::testing::TestWithParam<Source>;
using Refused = ::testing::TestWithParam<Source>;

TEST_P(Accepted, ByNvrtcWithoutWarningsAndIsCached) {
  const Source& source = GetParam();
  if (!source.suits_the_toolkit()) {
    GTEST_SKIP() << "needs a newer toolkit";
  }
  const ProgramOptions options{
      .standard = source.standard(), .cache = Cache{{.max_size = 0}}, .backend = Backend::nvrtc};
  EXPECT_EQ(compile(source.text, CodeType::cubin, {}, options).log(), "");
  EXPECT_EQ(compile(source.text, CodeType::cubin, {}, options).origin(), CacheOrigin::memory);
  if (!nvcc().empty() && !source.has("nvrtc")) {
    const Outcome verdict = judge(source);
    EXPECT_EQ(verdict.status, 0) << verdict.errors;
  }
}

// An assertion that was set aside would prove nothing.
TEST_P(Asserting, FailsWithAnyAssertionReversed) {
  const Source& source = GetParam();
  const ProgramOptions options{.standard = source.standard(), .backend = Backend::nvrtc};
  for (std::size_t at = source.text.find("static_assert(");
       source.suits_the_toolkit() && at != std::string::npos;
       at = source.text.find("static_assert(", at + 1)) {
    const std::size_t start = source.text.find('(', at) + 1;
    const std::size_t end = std::min(source.text.find(", \"\");", at), source.text.find(");", at));
    std::string reversed = source.text;
    reversed.insert(end, ")").insert(start, "!(");
    EXPECT_ERROR(CompileError, "static assertion failed",
                 compile(reversed, CodeType::ptx, {}, options))
        << reversed;
  }
}

TEST_P(Refused, ByKilnWithTheCause) {
  const Source& source = GetParam();
  const ProgramOptions options{.backend = Backend::nvrtc};
  EXPECT_ERROR(CompileError, source.remarks, compile(source.text, CodeType::cubin, {}, options));
  EXPECT_THROW(compile(source.text, CodeType::ptx, {}, options), CompileError);
  EXPECT_THROW(compile(source.text, CodeType::ltoir, {}, options), CompileError);
  EXPECT_THROW(compile(source.text), CompileError);
  if (!nvcc().empty()) {
    EXPECT_NE(judge(source).status, 0);
  }
}

INSTANTIATE_TEST_SUITE_P(, Accepted, ::testing::ValuesIn(sources_in("accepted_sources.cu")),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, Asserting, ::testing::ValuesIn(sources_with_assertions()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, Refused, ::testing::ValuesIn(sources_in("refused_sources.cu")),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace kiln::test
