// A cached result must follow every header that went into it.

#include <fmt/core.h>

#include <atomic>
#include <random>
#include <thread>

#include "helpers/cache_test.hpp"

namespace kiln::test {
namespace {

using ::testing::Pair;
using Headers = CacheTest;

constexpr const char* includes_value = "#include \"value.h\"";

void let_stamps_settle() { std::this_thread::sleep_for(std::chrono::milliseconds{60}); }

TEST_F(Headers, ANestedEditRecompilesOnlyWhatReadIt) {
  tree.write(
      "src/value.h",
      "#include <sub/leaf.h>\n#if 0\n#include \"idle.h\"\n#endif\n/*\n#include \"idle.h\"\n*/");
  tree.write("second/sub/leaf.h", "#define VALUE 1");
  tree.write("src/other.h", "#define VALUE 7");
  tree.write("src/idle.h", "");
  EXPECT_THAT(value_of(includes_value), Pair(1, miss));
  EXPECT_THAT(value_of("#include \"other.h\""), Pair(7, miss));
  tree.write("src/idle.h", "#error");
  EXPECT_THAT(value_of(includes_value), Pair(1, memory));

  const CapturedLog log;
  tree.write("second/sub/leaf.h", "#define VALUE 2");
  EXPECT_THAT(value_of(includes_value), Pair(2, miss));
  EXPECT_THAT(value_of("#include \"other.h\""), Pair(7, memory));
  EXPECT_EQ(log.count("second/sub/leaf.h has changed"), 1);
}

TEST_F(Headers, AnEditThatKeepsSizeAndTimeIsSeen) {
  const fs::path header = tree.write("src/value.h", "#define VALUE 1");
  const auto time = fs::last_write_time(header);
  let_stamps_settle();
  for (int value = 1; value < 6; ++value) {
    EXPECT_THAT(value_of(includes_value), Pair(value, miss));
    tree.write("src/value.h", fmt::format("#define VALUE {}", value + 1));
    fs::last_write_time(header, time);
  }
}

// bindfs keeps attributes as a client of a network file system does.
TEST_F(Headers, AnEditBehindAnAttributeCacheIsSeen) {
  tree.write("server/value.h", "#define VALUE 1");
  if (run("mkdir first && bindfs -o attr_timeout=60 server first", tree.path()).status != 0) {
    GTEST_SKIP() << "needs bindfs and FUSE";
  }
  let_stamps_settle();
  EXPECT_THAT(value_of(includes_value), Pair(1, miss));
  EXPECT_THAT(value_of(includes_value), Pair(1, memory));
  tree.write("server/value.h", "#define VALUE 2");
  EXPECT_THAT(value_of(includes_value), Pair(2, miss));
  EXPECT_EQ(run("fusermount -u first", tree.path()).status, 0);
}

TEST_F(Headers, ATouchOrAnUndoneEditIsStillAHit) {
  tree.write("src/value.h", "#define VALUE 1");
  value_of(includes_value);
  tree.write("src/value.h", "#define VALUE 2");
  value_of(includes_value);
  tree.write("src/value.h", "#define VALUE 1");
  let_stamps_settle();
  options.cache = reopened();
  EXPECT_THAT(value_of(includes_value), Pair(1, disk));
  EXPECT_THAT(value_of(includes_value), Pair(1, memory));
  tree.write("src/value.h", "#define VALUE 2");
  EXPECT_THAT(value_of(includes_value), Pair(2, disk));
}

TEST_F(Headers, ANewFileThatWouldBeFoundFirstIsSeen) {
  const std::string source = "#include \"lib/value.h\"";
  tree.write("second/lib/value.h", "#define VALUE 1");
  value_of(source);
  tree.write("first/lib/unrelated.h", "");
  EXPECT_THAT(value_of(source), Pair(1, memory));
  tree.write("first/lib/value.h", "#define VALUE 2");
  EXPECT_THAT(value_of(source), Pair(2, miss));
  tree.write("src/lib/value.h", "#define VALUE 3");
  EXPECT_THAT(value_of(source), Pair(3, miss));
  fs::remove_all(tree / "src");
  EXPECT_THAT(value_of(source), Pair(2, memory));
}

TEST_F(Headers, ANewFileShadowsAStandInOrTheToolkitToo) {
  for (const char* name : {"math.h", "cuda_fp16.h"}) {
    const std::string source =
        fmt::format("#include <{}>\n#ifndef VALUE\n#define VALUE 0\n#endif", name);
    EXPECT_THAT(value_of(source), Pair(0, miss));
    tree.write(fs::path{"second"} / name, "#define VALUE 5");
    EXPECT_THAT(value_of(source), Pair(5, miss));
    EXPECT_THAT(value_of(source), Pair(5, memory));
  }
}

TEST_F(Headers, AnIncludeThatAGuardSparedIsWatchedToo) {
  const std::string source = "#include <value.h>\n#include \"value.h\"";
  tree.write("first/value.h", "#pragma once\n#define VALUE 1");
  EXPECT_THAT(value_of(source), Pair(1, miss));
  EXPECT_THAT(value_of(source), Pair(1, memory));
  tree.write("src/value.h", "#undef VALUE\n#define VALUE 2");
  EXPECT_THAT(value_of(source), Pair(2, miss));
}

TEST_F(Headers, EveryWayToIncludeIsFollowed) {
  tree.write("first/next.h", "#include_next <next.h>");
  options.defines = {"FROM_FLAG=<value.h>"};
  options.headers = {{"held.h", "#include <value.h>"}};
  int value = 0;
  for (const std::string& source : std::vector<std::string>{
           "#define TEXT(x) #x\n#include TEXT(value.h)", "#include FROM_FLAG",
           "#include \"held.h\"", "/* */ # /* */ include \\\n <value.h> // \"",
           "#line 7 \"elsewhere/x.cu\"\n#include \"value.h\"", "#include <next.h>",
           "#include \"" + (tree / "second/value.h").native() + "\"", ""}) {
    options.extra = source.empty() ? std::vector<std::string>{"--pre-include=value.h"}
                                   : std::vector<std::string>{};
    for (int round = 0; round < 2; ++round) {
      for (const char* name : {"second/value.h", "second/next.h"}) {
        tree.write(name, fmt::format("#define VALUE {}", value));
      }
      EXPECT_THAT(value_of(source), Pair(value, miss)) << source;
      EXPECT_THAT(value_of(source), Pair(value, memory)) << source;
      ++value;
    }
  }
}

TEST_F(Headers, EveryWayToTestForOneIsFollowed) {
  for (const char* start :
       {"#if __has_include(\"maybe.h\")", "#if 0\n#elif __has_include( <maybe.h> )",
        "#define NAME <maybe.h>\n#define ALIAS NAME\n#if __has_include(ALIAS)",
        "#define HAS(x) __has_include(x)\n#if HAS(<maybe.h>)",
        "#define HAS_IT __has_include(\"maybe.h\")\n#if defined(__has_include) && HAS_IT"}) {
    const std::string source =
        fmt::format("{}\n#define VALUE 1\n#else\n#define VALUE 0\n#endif", start);
    fs::remove(tree / "first/maybe.h");
    EXPECT_THAT(value_of(source), Pair(0, miss)) << source;
    tree.write("first/maybe.h", "");
    EXPECT_THAT(value_of(source), Pair(1, miss)) << source;
    tree.write("first/maybe.h", "// never read");
    EXPECT_THAT(value_of(source), Pair(1, memory)) << source;
  }
}

TEST_F(Headers, NoSourceIncludeSkipsTheIncludersFolder) {
  options.extra = {"--no-source-include"};
  tree.write("src/value.h", "#define VALUE 1");
  for (const int value : {1, 2}) {
    tree.write("first/value.h", fmt::format("#define VALUE {}", value));
    EXPECT_THAT(value_of(includes_value), Pair(value, miss));
  }
}

TEST_F(Headers, ALinkThatBecomesACopyIsReadTwice) {
  const std::string source =
      "constexpr int n = 0\n#include <a.h>\n#include <b.h>\n;\n#define VALUE n";
  const fs::path original = tree.write("first/a.h", "#pragma once\n+ 1\n");
  fs::create_symlink(original, tree / "first/b.h");
  let_stamps_settle();
  EXPECT_EQ(value_of(source).first, 1);
  fs::remove(tree / "first/b.h");
  fs::copy(original, tree / "first/b.h");
  EXPECT_EQ(value_of(source).first, 2);
}

TEST_F(Headers, AMacroInsideAngleBracketsIsNeverStale) {
  const std::string source =
      "#define NAME h\n#define HEADER <NAME.h>\n#if __has_include(HEADER)\n#define VALUE "
      "2\n#else\n#define VALUE 1\n#endif";
  EXPECT_EQ(value_of(source).first, 1);
  tree.write("first/h.h", "");
  EXPECT_EQ(value_of(source).first, 2);
}

TEST_F(Headers, WhatCannotBeFollowedIsNotKept) {
  const CapturedLog log;
  for (const char* source : {"#define TEXT(x) #x\n#if __has_include(TEXT(a.h))\n#endif",
                             "#define HAS(x) __has_include(<x.h>)\n#if HAS(a)\n#endif",
                             "__device__ char built[] = __TIME__;"}) {
    build(source);
    EXPECT_EQ(build(source).origin(), miss) << source;
  }
  EXPECT_EQ(log.count("is not kept in the cache"), 6);
}

TEST_F(Headers, WithoutAListingOnlySourceThatIncludesNothingIsKept) {
  options.extra = {"-Xcudafe=--list=" + (store / "elsewhere").native()};
  tree.write("src/value.h", "#define VALUE 1");
  const CapturedLog warnings{LogLevel::warning};
  for (const auto& [source, origin] :
       {std::pair{includes_value, miss}, {"#define VALUE 1", memory}}) {
    value_of(source);
    EXPECT_THAT(value_of(source), Pair(1, origin));
  }
  EXPECT_EQ(warnings.count("list"), 1);
}

TEST_F(Headers, EditsDuringACompileNeverLeaveAWrongEntry) {
  const std::string source =
      "#define TEXT(x) #x\n#include TEXT(a.h)\n#include \"b.h\"\n#define VALUE (A + 10 * B)";
  const auto publish = [&](const char* name, int value) {
    fs::rename(tree.write("new", fmt::format("#define {} {}", name[0] == 'a' ? "A" : "B", value)),
               tree / "src" / name);
  };
  fs::create_directories(tree / "src");
  for (int round = 0; round < 12; ++round) {
    const std::string unique = fmt::format("{} // {}", source, round);
    publish("a.h", 0);
    publish("b.h", 0);
    std::jthread editor{[&] {
      std::this_thread::sleep_for(std::chrono::milliseconds{2 * round});
      publish(round % 2 == 0 ? "a.h" : "b.h", 1);
    }};
    value_of(unique);
    editor.join();
    EXPECT_EQ(value_of(unique).first, round % 2 == 0 ? 1 : 10);
    publish(round % 2 == 0 ? "a.h" : "b.h", 0);
    EXPECT_EQ(value_of(unique).first, 0);
  }
}

TEST_F(Headers, AHitDoesNotDependOnWhereTheTreeLies) {
  const std::string source = "#include \"value.h\"\n__global__ void k() { int idle; }";
  tree.write("first/value.h", "#define VALUE 1\n__device__ void f() { int spare; }");
  build(source, CodeType::cubin);

  const TemporaryFolder other;
  fs::copy(tree.path(), other.path(), fs::copy_options::recursive);
  fs::remove_all(tree / "first");
  options.name = other / "src/k.cu";
  options.include_paths = {other / "first", other / "second"};
  const ObjectCode hit = build(source, CodeType::cubin);
  EXPECT_EQ(hit.origin(), memory);
  EXPECT_EQ(hit.diagnostics().at(0).file, other / "first/value.h");
  options.cache = Cache::none();
  EXPECT_EQ(hit, build(source, CodeType::cubin));
}

TEST_F(Headers, CodeThatHoldsItsOwnPathIsCompiledForEachPlace) {
  const std::string source = "__global__ void k(int n) { assert(n); }";
  for (const CodeType type : {CodeType::cubin, CodeType::ptx}) {
    for (const char* name : {"here/k.cu", "there/k.cu"}) {
      options.name = name;
      EXPECT_EQ(build(source, type).origin(), miss);
      EXPECT_EQ(build(source, type).origin(), memory);
    }
  }
}

/// Makes up a header that may include, or test for, any of those after it.
std::string random_header(std::mt19937& random, unsigned index, unsigned count) {
  std::string text = random() % 6 == 0 ? "\xEF\xBB\xBF" : "";
  text += random() % 2 == 0 ? "#pragma once\n" : "";
  for (unsigned later = index + 1; later < count; ++later) {
    const std::string name = fmt::format("{}h{}.h", random() % 4 == 0 ? "sub/" : "", later);
    const std::string operand = random() % 2 == 0 ? "\"" + name + "\"" : "<" + name + ">";
    switch (random() % 5) {
      case 0: text += fmt::format("#if __has_include({0})\n#include {0}\n#endif\n", operand); break;
      case 1: text += fmt::format("#include \"h{}.h\"\n", later); break;
      case 2:
        text += fmt::format("#undef N{0}\n#define N{0} <h{0}.h>\n#include N{0}\n", later);
        break;
      case 3:
        text += fmt::format("#if __has_include({})\nMARK({})\n#endif\n", operand, later);
        break;
      default: break;
    }
  }
  return text + fmt::format("MARK({})\n", 100 + (random() % 3));
}

class RandomTree : public CacheTest, public ::testing::WithParamInterface<unsigned> {};

TEST_P(RandomTree, AlwaysGivesWhatAFreshCompileDoes) {
  constexpr unsigned count = 5;
  std::mt19937 random{GetParam()};
  const auto write = [&](const std::string& folder, unsigned index) {
    tree.write(fmt::format("{}/h{}.h", folder, index), random_header(random, index, count));
  };
  for (unsigned index = 0; index < count; ++index) {
    write("second", index);
  }
  const std::string source =
      "#define MARK(n) n,\n__device__ int marks[] = {\n#include \"h0.h\"\n};";
  const std::array folders{"src", "first", "first/sub", "second/sub", "src/sub", "second"};
  ProgramOptions fresh = options;
  fresh.cache = Cache::none();

  for (int step = 0; step < 50; ++step) {
    const std::size_t folder = random() % folders.size();
    const auto index = static_cast<unsigned>(random() % count);
    if (random() % 3 == 0 && folder + 1 < folders.size()) {
      fs::remove(tree / folders[folder] / fmt::format("h{}.h", index));
    } else {
      write(folders[folder], index);
    }
    if (random() % 4 == 0) {
      options.cache = reopened();
    }
    const ObjectCode expected = compile(source, CodeType::ptx, {}, fresh);
    const CapturedLog log{LogLevel::info};
    ASSERT_EQ(build(source).text(), expected.text()) << "step " << step;
    ASSERT_EQ(build(source).origin(), memory) << ::testing::PrintToString(log.messages());
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomTree, ::testing::Range(1U, 9U));

}  // namespace
}  // namespace kiln::test
