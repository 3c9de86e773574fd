#include <nlohmann/json.hpp>
#include <sstream>

#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

using Json = nlohmann::json;

class Command : public ::testing::Test {
 protected:
  Command() {
    folder.write("k.cu", "extern \"C\" __global__ void k(float* x, int n) { *x = n; }");
    folder.write("bad.cu", "\n__global__ void k() { oops; } // caf\xe9");
  }

  Outcome kiln(const std::string& arguments) const {
    return run("KILN_ARCH=sm_90 kiln " + arguments, folder.path());
  }

  static std::vector<Json> lines(const Outcome& outcome) {
    std::vector<Json> objects;
    std::istringstream text{outcome.output};
    for (std::string line; std::getline(text, line);) {
      objects.push_back(Json::parse(line));
    }
    return objects;
  }

  TemporaryFolder folder;
};

TEST_F(Command, CompileGivesTheSameInWorkersAndInTheOrderOfItsFiles) {
  folder.write("endless.cu", test_data("endless.cu"));
  const std::string files = "compile bad.cu absent.cu k.cu --json ";
  const Outcome parallel = kiln(files + "-j 2 -o parallel");
  EXPECT_EQ(parallel.status, 1);
  EXPECT_EQ(parallel.output, kiln(files + "-o serial").output);
  EXPECT_EQ(parallel.errors, "");
  EXPECT_EQ(read_text(folder / "parallel/k.cubin"), read_text(folder / "serial/k.cubin"));
  EXPECT_EQ(kiln(files + "-j -1").status, 2);

  const Outcome on_terminal =
      run("TERM=xterm script -qec 'kiln compile --arch sm_90 -j2 --time-limit 1 endless.cu k.cu' "
          "/dev/null </dev/null",
          folder.path());
  EXPECT_THAT(on_terminal.output, HasSubstr("] 0 of 2"));
  EXPECT_THAT(on_terminal.output, HasSubstr("\r\x1b[Kkiln: endless.cu was stopped"));
}

TEST_F(Command, CompilePrintsOneObjectAFileAndGoesOnPastErrors) {
  const Outcome outcome = kiln("compile bad.cu absent.cu k.cu --json");
  const std::vector<Json> files = lines(outcome);
  EXPECT_EQ(outcome.status, 1);
  ASSERT_EQ(files.size(), 3);
  EXPECT_EQ(files[0]["diagnostics"][0], Json::parse(R"({"file": "bad.cu", "line": 2,
    "severity": "error", "message": "identifier \"oops\" is undefined"})"));
  EXPECT_EQ(files[1]["ok"], false);
  EXPECT_EQ(files[2]["ok"], true);
  EXPECT_EQ(files[2]["kernels"][0]["parameters"], Json::parse(R"(["float*", "int"])"));
}

TEST_F(Command, CompileTakesIncludesDefinesAndKernelsBeforeTheFile) {
  folder.write("my inc/t.h", "template <class T, int N> __global__ void t(T*, REAL) {}");
  folder.write("t.cu", "#include <t.h>");
  const Outcome outcome = kiln("compile -I 'my inc' -DREAL=double --kernel 't<int, 2>' t.cu");
  EXPECT_THAT(outcome.output, HasSubstr("t<int, 2>(int*, double)")) << outcome.errors;
}

TEST_F(Command, CompileWritesBareCodeOrTheSavedForm) {
  folder.write("other.cu", "__global__ void other() {}");
  ASSERT_EQ(kiln("compile k.cu other.cu --emit ptx -o out/new").status, 0);
  EXPECT_THAT(read_text(folder / "out/new/other.ptx"), HasSubstr(".entry _Z5otherv"));
  ASSERT_EQ(kiln("compile out/new/k.ptx -o k.cubin").status, 0);
  EXPECT_THAT(read_text(folder / "k.cubin"), ::testing::StartsWith("\177ELF"));
  ASSERT_EQ(kiln("compile k.cu -o k.kiln").status, 0);
  EXPECT_THAT(kiln("inspect k.kiln").output,
              ::testing::ContainsRegex("k\\(float\\*, int\\)\n +[0-9]+ registers"));
}

TEST_F(Command, NeverOverwritesAnInputOrAnEarlierResult) {
  folder.write("sub/k.cu", "");
  folder.write("kept", "precious");
  EXPECT_EQ(kiln("compile k.cu -o ./k.cu").status, 2);
  EXPECT_EQ(kiln("link k.cu -o k.cu").status, 2);
  EXPECT_THAT(kiln("compile k.cu sub/k.cu -o out").errors, HasSubstr("would both be written"));
  EXPECT_EQ(kiln("compile k.cu bad.cu -o kept").status, 2);
  EXPECT_EQ(kiln("compile bad.cu -o kept").status, 1);
  EXPECT_EQ(read_text(folder / "kept"), "precious");
}

TEST_F(Command, LinkJoinsCodeAndSource) {
  folder.write("a.cu",
               "__device__ int f(int); extern \"C\" __global__ void a(int* x) { *x = f(1); }");
  folder.write("f.cu", "__device__ int f(int x) { return x; }");
  ASSERT_EQ(kiln("compile a.cu --emit ltoir -o a.kiln").status, 0);
  ASSERT_EQ(kiln("link a.kiln f.cu --lto -o all.kiln").status, 0);
  EXPECT_EQ(lines(kiln("inspect all.kiln --json")).at(0)["kernels"][0]["parameters"][0], "int*");

  const Outcome unresolved = kiln("link a.kiln -o none.cubin");
  EXPECT_EQ(unresolved.status, 1);
  EXPECT_THAT(unresolved.errors, HasSubstr("f(int)"));
  EXPECT_FALSE(fs::exists(folder / "none.cubin"));
}

TEST_F(Command, WrongUseIsStatus2AndBadInputStatus1) {
  for (const char* arguments : {"", "bake", "compile", "compile k.cu --emit elf", "link k.cu",
                                "compile k.cu --arch 90", "compile k.cu --std 3"}) {
    const Outcome outcome = kiln(arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_NE(outcome.errors, "") << arguments;
  }
  for (const char* arguments :
       {"inspect k.cu", "inspect .", "compile .", "compile k.cu -o no/k.cubin"}) {
    EXPECT_EQ(kiln(arguments).status, 1) << arguments;
  }
  EXPECT_EQ(kiln("compile --help").status, 0);
}

TEST_F(Command, WithNoTargetAndNoGpuSaysWhatToGive) {
  EXPECT_THAT(run("CUDA_VISIBLE_DEVICES= KILN_ARCH= kiln compile k.cu", folder.path()).errors,
              HasSubstr("give the arch option (--arch) or set KILN_ARCH"));
}

TEST_F(Command, InfoShowsWhatWasFoundWhere) {
  EXPECT_THAT(kiln("info").output, HasSubstr(toolkit_info().nvrtc.path.native()));
  EXPECT_EQ(lines(kiln("info --json")).at(0)["version"], version());
  EXPECT_EQ(kiln("info --include-path").output, include_path().native() + "\n");
}

}  // namespace
}  // namespace kiln::test
