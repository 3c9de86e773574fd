#include "helpers/service_test.hpp"

namespace kiln::test {
namespace {

/// Workers precompile any prefix that repeats, so small headers do here for large ones.
class Precompiled : public ServiceTest {
 protected:
  void SetUp() override {
    if (!has_cuda(12, 9)) {
      GTEST_SKIP() << "needs NVRTC 12.9";
    }
    tree.write("first/a.h", "#pragma once\n#define A 1\nnamespace { __device__ int hidden; }\n");
  }
  void TearDown() override { set_precompiled_headers_max_size(std::uint64_t{2} << 30); }

  /// Compiles a variant of `source`, and expects what a plain compile gives. Says whether it used a
  /// precompiled header.
  bool is_sped_up(const std::string& source, std::vector<std::string> defines = {}) {
    options.defines = std::move(defines);
    last = fmt::format("{}\n__global__ void variant(int* x) {{ *x = {} + __LINE__; }}", source,
                       ++count);
    const int before = log.count("with a precompiled header");
    const ObjectCode code = service.compile(program(last)).get();
    const bool used = log.count("with a precompiled header") > before;

    ProgramOptions plain = options;
    plain.cache = Cache::none();
    set_precompiled_headers_max_size(0);
    const ObjectCode expected = compile(last, CodeType::cubin, {}, plain);
    TearDown();
    EXPECT_EQ(code.log(), expected.log()) << last;
    EXPECT_TRUE(code == expected) << last;
    return used;
  }

  int made() const { return log.count("precompiled the headers"); }

  CompileService service{{.max_workers = 1}};
  std::string last;
  int count = 0;
};

TEST_F(Precompiled, APlainProgramGetsOneOnceAnExpensivePrefixRepeats) {
  const auto cub = [&](int size) {
    options.defines = {fmt::format("TUNED_BLOCK={}", size)};
    return program(R"(#include <cub/block/block_reduce.cuh>
      extern "C" __global__ void k(float* x) {
        using Reduce = cub::BlockReduce<float, TUNED_BLOCK>;
        __shared__ Reduce::TempStorage storage;
        *x = Reduce(storage).Sum(x[threadIdx.x]);
      })")
        .compile();
  };
  const ObjectCode plain = cub(64);
  EXPECT_EQ(made(), 0);
  cub(128);
  EXPECT_EQ(made(), 1);
  EXPECT_EQ(cub(128).origin(), memory);
  cache.clear();
  EXPECT_EQ(cub(64), plain);
  EXPECT_EQ(log.count("with a precompiled header"), 2);
  EXPECT_TRUE(fs::is_empty(scratch.path()));
}

TEST_F(Precompiled, MacrosThatTheHeadersNeverMentionShareOne) {
  const std::string use = "#include <a.h>\n__device__ int n[] = {A, TILE}; // TILE\n";
  tree.write("first/a.h", "#define A 1 // Nothing to do with TILE.\n");
  EXPECT_FALSE(is_sped_up(use, {"TILE=1"}));
  for (const char* define :
       {"TILE=2", "TILE", "TILE=3,4", "TILE=sizeof(\"a  b\")", "TILE=", "TILE=A == 1"}) {
    EXPECT_TRUE(is_sped_up(use, {define})) << define;
  }
  EXPECT_TRUE(is_sped_up("/* top */\n#define TILE \\\n 5\n" + use));
  EXPECT_TRUE(is_sped_up("#ifndef TILE\n#define TILE 6\n#endif\n" + use));
  EXPECT_TRUE(is_sped_up("#ifndef TILE\n#define TILE 6\n#endif\n" + use, {"TILE=7"}));
  EXPECT_EQ(made(), 1);
  is_sped_up("#define TILE 8\n" + use, {"TILE=9"});
  // No sentinel has shown that the headers leave these other names alone.
  EXPECT_FALSE(is_sped_up(use, {"TILE=TWICE(2)", "TWICE(x)=x + x"}));
  EXPECT_TRUE(is_sped_up(use, {"TILE=TWICE(3)", "TWICE(x)=2 * x"}));
}

TEST_F(Precompiled, MacrosThatTheHeadersSeeStayBeforeThem) {
  for (const char* header :
       {"#if TILE > 2\n#define A 7\n#else\n#define A 8\n#endif",
        "#define CAT(a, b) a##b\n#if CAT(TI, LE) > 2\n#define A 7\n#else\n#define A 8\n#endif",
        "#define CAT(a, b) a##b\nenum { A = sizeof(CAT(TI, LE)) };", "enum { A = OTHER };",
        ("#define TOOLS <cat.h>\n#include TOOLS\n"
         "#if CAT(TI, LE) > 2\n#define A 7\n#else\n#define A 8\n#endif"),
        "#include_next <cat.h>\n#if CAT(TI, LE) > 2\n#define A 7\n#else\n#define A 8\n#endif"}) {
    tree.write("second/cat.h", "#define CAT(a, b) a##b");
    tree.write("first/a.h", header);
    for (const char* define : {"TILE=1", "TILE=3", "TILE=3", "TILE=1LL"}) {
      is_sped_up("#include <a.h>\n__device__ int n = A;", {define, "OTHER=TILE"});
    }
  }
  tree.write("first/a.h", "enum { A = MODE };");
  EXPECT_FALSE(is_sped_up("#include <cstddef>\n#include <a.h>", {"MODE=1", "TILE=1"}));
  const int before = made();
  is_sped_up("#include <cstddef>\n#include <a.h>", {"MODE=1", "TILE=2"});
  is_sped_up("#include <cstddef>\n#include <a.h>", {"MODE=1", "TILE=3"});
  EXPECT_EQ(made(), before + 1);
}

TEST_F(Precompiled, AChangedOrShadowedHeaderIsNeverMissed) {
  tree.write("second/b.h", "#define B 1");
  tree.write("first/a.h",
             "#define NAME <b.h>\n#include NAME\n#if __has_include(<c.h>)\n#define C "
             "1\n#else\n#define C 0\n#endif");
  const std::vector<std::function<void()>> changes{
      [&] { tree.write("second/b.h", "#define B 2"); },
      [&] { tree.write("first/b.h", "#define B 3"); }, [&] { tree.write("second/c.h", ""); },
      [&] { options.headers = {{"b.h", "#define B 4"}}; },
      [&] { options.headers = {{"b.h", "#define B 5"}}; }};
  for (const auto& change : changes) {
    const std::string source =
        fmt::format("#define _ROUND {}\n#include <a.h>\n__device__ int n[] = {{B, C}};", count);
    std::this_thread::sleep_for(50ms);
    is_sped_up(source);
    ASSERT_TRUE(is_sped_up(source));
    EXPECT_EQ(program(last).compile().origin(), memory);
    change();
    EXPECT_EQ(program(last).compile().origin(), miss);
    is_sped_up(source);
  }
}

TEST_F(Precompiled, AHeaderThatVariesLeavesThoseBeforeItPrecompiled) {
  for (int round = 0; round < 4; ++round) {
    options.headers = {{"op.cuh", fmt::format("__device__ int op = A + {};", round)}};
    EXPECT_EQ(is_sped_up("#include <a.h>\n#include \"op.cuh\"\n#include <a.h>"), round > 0);
    EXPECT_EQ(program(last).compile().origin(), memory);
  }
  EXPECT_EQ(made(), 1);
}

TEST_F(Precompiled, WarningsHiddenKernelsAndHostCodeComeOutTheSame) {
  tree.write("first/a.h", R"(#pragma once
    #include <cmath>
    #define KERNEL(name, type) extern "C" __global__ void name(type* x, unsigned n)
    KERNEL(hidden, short) { int unused; *x = std::sqrt(n); })");
  tree.write("first/host.h",
             "#include <vector>\ninline int host() { return std::vector<int>(3)[0]; }");
  for (const char* source :
       {"#include <a.h>\n__global__ void k() { int idle; }",
        "#pragma nv_diag_suppress 177\n#include <a.h>\n__global__ void k() { int idle; }",
        "#include <a.h>\n#include <host.h>\nint main() { return host(); }"}) {
    is_sped_up(source);
    EXPECT_TRUE(is_sped_up(source));
    EXPECT_EQ(to_string(program(last).compile().kernel_info("hidden")),
              "hidden(short*, unsigned int)");
  }
  EXPECT_ERROR(CompileError, "k.cu(3): error: identifier \"oops\"",
               service.compile(program("#include <a.h>\n\n__global__ void k() { oops; }")).get());
}

TEST_F(Precompiled, WorkersShareThemWithinTheLimitAndLeaveNone) {
  const auto stored = [&] {
    std::uintmax_t size = 0;
    for (const auto& entry : fs::recursive_directory_iterator{scratch.path()}) {
      size += entry.path().extension() == ".pch" ? entry.file_size() : 0;
    }
    return size;
  };
  constexpr std::uint64_t limit = 30 << 20;
  set_precompiled_headers_max_size(limit);
  const CompileService wide{{.max_workers = 3}};
  for (int prefix = 0; prefix < 6; ++prefix) {
    for (int variant = 0; variant < 4; ++variant) {
      wide.compile(program(
          fmt::format("#define _P {}\n#include <a.h>\n__device__ int n = {};", prefix, variant)));
    }
    wide.wait();
    EXPECT_EQ(made(), prefix == 0 ? 1 : prefix + 2);  // One is of NVRTC's built-in header alone.
    EXPECT_THAT(stored(), ::testing::AllOf(::testing::Gt(0), ::testing::Le(limit)));
  }
  EXPECT_GE(log.count("with a precompiled header"), 6 * 3);
  wide.close();
  EXPECT_TRUE(fs::is_empty(scratch.path()));
}

TEST_F(Precompiled, CompilesGoOnIfTheirFolderIsLost) {
  is_sped_up("#include <a.h>");
  ASSERT_TRUE(is_sped_up("#include <a.h>"));
  for (const auto& entry : fs::recursive_directory_iterator{scratch.path()}) {
    if (entry.path().extension() == ".pch") {
      fs::resize_file(entry.path(), 100);
    }
  }
  is_sped_up("#include <a.h>");
  fs::remove_all(scratch.path());
  is_sped_up("#include <a.h>");
  EXPECT_EQ(log.count("uses threads"), 0);
}

}  // namespace
}  // namespace kiln::test
