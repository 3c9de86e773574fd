// Files as editors and people really write them.

#include <fmt/core.h>

#include <regex>

#include "helpers/cache_test.hpp"

namespace kiln::test {
namespace {

using ::testing::Pair;
using Files = CacheTest;

TEST_F(Files, MayHaveAByteOrderMarkCrlfAndLatin1Anywhere) {
  tree.write("src/a.h",
             "\xEF\xBB\xBF#pragma once\r\n#include \"sub/b.h\" // caf\xe9\r\n#define VALUE \\\r\n  "
             "(B + C)\r\n");
  tree.write("src/sub/b.h",
             "#pragma once\n#define NAME \"c.h\"\n#include NAME\n#include \"../a.h\"\n#define B 1");
  tree.write("src/sub/c.h", "\xEF\xBB\xBF/* \xff */ enum { C = 2 };\r\n");
  options.headers = {{"held.h", "\xEF\xBB\xBF#include <value.h>"}};
  tree.write("first/value.h", "\xEF\xBB\xBF");
  const std::string source =
      "\xEF\xBB\xBF#include \"a.h\"\r\n#include \"a.h\"\r\n#include \"held.h\"\r\n";
  EXPECT_THAT(value_of(source), Pair(3, miss));
  EXPECT_THAT(value_of(source), Pair(3, memory));
  tree.write("src/sub/c.h", "\xEF\xBB\xBF enum { C = 5 };");
  EXPECT_THAT(value_of(source), Pair(6, miss));
}

TEST_F(Files, MayHoldTheLatin1LetterThatNvrtcTakesForTheEnd) {
  EXPECT_THAT(value_of("/* \xff */\n#define VALUE (unsigned char)\"\xff\"[0] // \xff"),
              Pair(255, miss));
}

TEST_F(Files, ThatNeedAnEditAreStillReadOnceAndNeverMistaken) {
  tree.write("src/a.h", "\xEF\xBB\xBF#pragma once\nenum { VALUE = 1 };");
  const std::string source = "#define NAME \"a.h\"\n#include NAME\n#include \"a.h\"\n";
  EXPECT_THAT(value_of(source), Pair(1, miss));
  tree.write("src/sub/a.h", "");
  tree.write("src/sub/b.h", "#include NAME");
  options.backend = Backend::nvrtc;
  EXPECT_ERROR(CompileError, "\"a.h\" leads to both", build(source + "#include \"sub/b.h\""));
}

TEST_F(Files, MayEndTheirLinesInCarriageReturnsAlone) {
  tree.write("src/a.h", "// a\r#define A 1\r");
  EXPECT_THAT(value_of("// k\r#include \"a.h\"\r#define VALUE (A + 1)\r"), Pair(2, miss));
}

TEST_F(Files, KeepTheirNamesAndLinesInMessages) {
  const fs::path header = tree.write("first/a.h",
                                     "\xEF\xBB\xBF#include <cmath>\nint host() {\n return "
                                     "1;\n}\n__device__ int f() { return oops; }");
  try {
    build("\xEF\xBB\xBF#include <a.h>\n__global__ void k() { INT_MAX = 1; }");
    FAIL();
  } catch (const CompileError& error) {
    ASSERT_EQ(error.diagnostics().size(), 2) << error.what();
    EXPECT_THAT(error.diagnostics()[0],
                ::testing::FieldsAre(header, 5, Severity::error, HasSubstr("oops")));
    EXPECT_THAT(error.diagnostics()[1],
                ::testing::FieldsAre(options.name, 2, Severity::error, ::testing::_));
  }
}

TEST_F(Files, MayLieInOddFolders) {
  for (const std::string odd :
       {"a b", "q\"x", "back\\slash", "caf\xc3\xa9", "caf\xe9", "<a>(1):%s", "-I$'"}) {
    for (const char* mark : {"", "\xEF\xBB\xBF"}) {
      tree.write(odd + "/value.h",
                 std::string{mark} + "#define VALUE 4\n__device__ int f(int* x) { return *x; }");
      options.name = tree / odd / (odd + ".cu");
      options.line_info = true;
      const std::string source = "#include \"value.h\"\n__global__ void k(int* x) { x[1] = f(x); }";
      EXPECT_EQ(build(source, CodeType::cubin).kernels().size(), 1) << odd;
      EXPECT_EQ(build(source, CodeType::cubin).origin(), memory) << odd;
    }
  }
}

TEST_F(Files, OfTheProgramsOwnMayHaveStandardNames) {
  tree.write("src/math.h", "#include <math.h>\n#define VALUE int(M_PI)");
  EXPECT_THAT(value_of("#include \"math.h\""), Pair(3, miss));
  tree.write("first/stdint.h", "typedef long long int64_t;\n#define VALUE 8");
  EXPECT_THAT(value_of("#include <stdint.h>"), Pair(8, miss));
  options.headers = {{"cmath", "#define VALUE 9"}};
  EXPECT_THAT(value_of("#include <cmath>"), Pair(9, miss));
}

TEST_F(Files, MayHoldHostCodeAndPlatformTestsInHeaders) {
  tree.write("first/value.h",
             "#include <vector>\ninline std::vector<int> all() { return {}; }\n"
             "#ifdef __GNUC__\n#define VALUE __CHAR_BIT__\n#endif");
  EXPECT_THAT(value_of("#define NAME <value.h>\n#include NAME"), Pair(8, miss));
  EXPECT_THAT(value_of("#include <value.h>"), Pair(8, miss));
  EXPECT_THAT(value_of("#include <value.h>"), Pair(8, memory));
}

TEST_F(Files, OrdinaryOnesTakeOneRun) {
  const CapturedLog log;
  build(
      "#include <cmath>\n#include <cstdint>\n__global__ void k(float* x, uint n) { x[n] = "
      "std::sqrt(M_PI) + INT_MAX; }");
  build("typedef long long int64_t; __global__ void k(int64_t) {}");
  EXPECT_EQ(log.count("running NVRTC"), 2);
}

TEST_F(Files, PastTheLimitsAreRefusedBeforeTheCompilerRuns) {
  const CapturedLog log;
  EXPECT_ERROR(ArgumentError, "limit for a source or header is 64 MiB",
               build(std::string((64 << 20) + 1, ' ')));
  fs::resize_file(tree.write("src/huge.h", ""), 1UL << 30);
  EXPECT_ERROR(ArgumentError, "huge.h has 1073741824 bytes", build("#include \"huge.h\""));
  for (int depth = 0; depth < 300; ++depth) {
    tree.write(fmt::format("src/{}.h", depth),
               depth < 299 ? fmt::format("#include \"{}.h\"", depth + 1) : "#define VALUE 1");
  }
  EXPECT_ERROR(ArgumentError, "more than 256 other files", build("#include \"0.h\""));
  EXPECT_EQ(log.count("running NVRTC"), 0);
  EXPECT_THAT(value_of("#include \"50.h\""), Pair(1, miss));
  tree.write("src/self.h", "#include \"self.h\"");
  EXPECT_THROW(build("#include \"self.h\""), CompileError);
}

TEST_F(Files, WithLineInfoAreWhereADebuggerLooks) {
  const std::string source =
      "#include \"held.h\"\n#include \"disk.h\"\n__global__ void k(int* x) { int idle; *x = f(x) + "
      "g(x); }";
  const std::string held = "__device__ int f(int* x) { return x[1]; }";
  const std::string on_disk = "__device__ int g(int* x) { return x[2]; }";
  tree.write("src/disk.h", on_disk);
  options.headers = {{"held.h", held}};
  options.line_info = true;
  for (const CacheOrigin origin : {miss, memory}) {
    const ObjectCode code = build(source);
    EXPECT_EQ(code.origin(), origin);
    EXPECT_EQ(code.diagnostics().at(0).file, options.name);
    const std::string text{code.text()};
    const std::regex file{R"re(\.file\s+\d+ "([^"]*)")re"};
    std::vector<std::string> found;
    for (std::sregex_iterator match{text.begin(), text.end(), file};
         match != std::sregex_iterator{}; ++match) {
      found.push_back(read_text(match->str(1)));
    }
    EXPECT_THAT(found, ::testing::UnorderedElementsAre(source, held, on_disk));
    fs::remove_all(store / "cache/sources");
  }
}

}  // namespace
}  // namespace kiln::test
