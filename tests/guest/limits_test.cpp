#include <unistd.h>

#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

class Limits : public ::testing::Test {
 protected:
  Limits() {
    for (const char* name : {"a", "b", "c"}) {
      folder.write(std::string{name} + ".cu",
                   std::string{"#include <cuda/std/complex>\n__global__ void "} + name + "() {}");
    }
  }

  /// Through a pipe, as `ulimit -f` would bound a file of its output too.
  void expect_compiles(const std::string& limit, const std::string& options,
                       int most_warnings) const {
    const Outcome outcome = run("(" + limit + " kiln compile a.cu b.cu c.cu --arch sm_90 " +
                                    options + "; echo status $?) 2>&1 | cat",
                                folder.path());
    EXPECT_THAT(outcome.output, ::testing::ContainsRegex("a\\(\\).*b\\(\\).*c\\(\\).*status 0"))
        << limit;
    int warnings = 0;
    for (std::size_t at = 0; (at = outcome.output.find("warning", at + 1)) != std::string::npos;) {
      ++warnings;
    }
    EXPECT_LE(warnings, most_warnings) << outcome.output;
  }

  TemporaryFolder folder;
};

TEST_F(Limits, ASmallFileSize) {
  SKIP_UNDER_SANITIZER("a sanitizer may write a file as it starts");
  expect_compiles("ulimit -f 0;", "", 1);
  expect_compiles("ulimit -f 100000;", "", 1);
  expect_compiles("ulimit -f 4096;", "-j 1", 2);
  expect_compiles("ulimit -f 1; KILN_CACHE=on KILN_CACHE_DIR=cache", "", 2);
}

TEST_F(Limits, LittleAddressSpace) {
  SKIP_UNDER_SANITIZER("a sanitizer needs more");
  expect_compiles("ulimit -v 1000000;", "", 1);
  expect_compiles("ulimit -v 1000000;", "-j 1", 1);
  expect_compiles("ulimit -v 500000;", "", 2);
  for (const std::string limit : {"ulimit -v 100000", "ulimit -v 200000"}) {
    EXPECT_LE(run(limit + "; kiln compile a.cu --arch sm_90 --backend nvrtc", folder.path()).status,
              1);
  }
}

TEST_F(Limits, NvccNamesAFileSizeThatIsTooSmallForIt) {
  SKIP_UNDER_SANITIZER("a sanitizer may write a file as it starts");
  SKIP_WITHOUT_NVCC();
  for (const std::string blocks : {"0", "2100"}) {
    EXPECT_THAT(
        run("(ulimit -f " + blocks + "; kiln compile a.cu --arch sm_90 --backend nvcc) 2>&1 | cat",
            folder.path())
            .output,
        HasSubstr("ulimit -f"));
  }
}

TEST_F(Limits, AFullTemporaryFolder) {
  fs::create_directory(folder / "small");
  const std::string within =
      R"(TMPDIR=$PWD/small unshare -Urm sh -c 'mount -t tmpfs -o size=1m tmpfs small && exec "$@"' sh)";
  if (run(within + " true", folder.path()).status != 0) {
    GTEST_SKIP() << "needs a mount namespace";
  }
  expect_compiles(within, "", 1);
  expect_compiles(within, "-j 1", 1);
  if (!nvcc().empty()) {
    expect_compiles(within, "--backend nvcc", 1);
  }
}

TEST_F(Limits, ClosedStandardStreams) {
  EXPECT_EQ(run("KILN_LOG=debug kiln compile a.cu --arch sm_90 -j 1 -o a.cubin <&- >&- 2>&-",
                folder.path())
                .status,
            0);
  EXPECT_THAT(signatures(ObjectCode::from_file(folder / "a.cubin")), ElementsAre("a()"));
}

[[noreturn]] void compile_with_no_streams(const fs::path& folder) {
  set_log_level(LogLevel::debug);
  ::close_range(0, 2, 0);
  const ProgramOptions options{.arch = "sm_90", .cache = Cache{{.directory = folder}}};
  const Program program{"__global__ void k() {}", options};
  const bool is_made = program.compile().kernels().size() == 1;
  CompileService{}.compile(Program{"__global__ void other() {}", options}).get();
  std::_Exit(is_made && fs::file_size(folder / "lock") == 16 ? 0 : 1);
}

TEST_F(Limits, TheLogGoesIntoNoFileThatTookAClosedStreamsNumber) {
  EXPECT_EXIT(compile_with_no_streams(folder / "cache"), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace kiln::test
