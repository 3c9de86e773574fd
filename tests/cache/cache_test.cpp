#include "helpers/cache_test.hpp"

#include <fmt/core.h>

#include <thread>

namespace kiln::test {
namespace {

using Caching = CacheTest;

constexpr const char* source = R"(
  namespace { __device__ int hidden; }
  template <class T> __global__ void k(T* x) { int idle; *x = ++hidden; }
  extern "C" __global__ void plain(const float* in) {})";

TEST_F(Caching, AHitGivesAllThatACompileGives) {
  for (const CodeType type : {CodeType::cubin, CodeType::ptx, CodeType::ltoir}) {
    const auto from = [&](const Cache& used) {
      return compile(source, type, {"k<float>"}, {.cache = used});
    };
    const ObjectCode first = from(cache);
    ASSERT_EQ(first.diagnostics().size(), 1);
    for (const auto& [used, origin] :
         {std::pair{cache, memory}, {reopened(), disk}, {Cache::none(), miss}}) {
      const ObjectCode again = from(used);
      EXPECT_EQ(again, first);
      EXPECT_EQ(again.origin(), origin);
    }
  }
  EXPECT_EQ(cache.counters(), (CacheCounters{.memory_hits = 3, .misses = 3}));
}

TEST_F(Caching, AHitStillHasAHandleAndStillMakesWarningsErrors) {
  compile(source, CodeType::cubin, {"k<int>"}, options);
  options.arch = "sm_90";
  options.warnings_as_errors = true;
  const Program program{source, SourceType::cpp, options};
  EXPECT_ERROR(CompileError, "idle", program.compile(CodeType::cubin, {"k<int>"}));
  EXPECT_EQ(cache.counters().memory_hits, 1);
  EXPECT_NE(program.handle().address(), nullptr);
}

TEST_F(Caching, AllThatMattersIsInTheKey) {
  const std::vector<ProgramOptions> all{{},
                                        {.name = "other.cu"},
                                        {.arch = "sm_80"},
                                        {.standard = 20},
                                        {.defines = {"A", "B"}},
                                        {.defines = {"B", "A"}},
                                        {.defines = {"AB"}},
                                        {.headers = {{"a.h", "1"}}},
                                        {.headers = {{"a.h", "2"}}},
                                        {.fast_math = true},
                                        {.relocatable = true},
                                        {.line_info = true},
                                        {.max_registers = 40},
                                        {.extra = {"--fmad=false"}}};
  for (const CacheOrigin origin : {miss, memory}) {
    for (ProgramOptions each : all) {
      each.cache = cache;
      EXPECT_EQ(compile(source, CodeType::ptx, {}, each).origin(), origin);
    }
    EXPECT_EQ(compile(source, CodeType::ptx, {"k<int>"}, {.cache = cache}).origin(), origin);
    EXPECT_EQ(compile(std::string{source} + " ", CodeType::ptx, {}, {.cache = cache}).origin(),
              origin);
  }
}

TEST_F(Caching, LinksAndPtxAreKeptToo) {
  const auto link = [&](const std::string& term, const std::string& name) {
    const ObjectCode caller =
        compile("__device__ int f(); extern \"C\" __global__ void k(int* x) { *x = f(); }",
                CodeType::ltoir, {}, options);
    const ObjectCode callee =
        compile("__device__ int f() { return " + term + "; }", CodeType::ltoir, {}, options);
    return Linker{{caller, callee}, {.name = name, .arch = "sm_90", .cache = reopened()}}.link();
  };
  EXPECT_EQ(link("1", "a").origin(), miss);
  EXPECT_EQ(link("2", "a").origin(), miss);
  const ObjectCode hit = link("1", "b");
  EXPECT_EQ(hit.origin(), disk);
  EXPECT_EQ(hit.name(), "b");
  EXPECT_THAT(signatures(hit), ElementsAre("k(int*)"));

  const Program ptx{
      std::string{build(source).text()}, SourceType::ptx, {.arch = "sm_90", .cache = cache}};
  ptx.compile();
  EXPECT_EQ(ptx.compile().origin(), memory);
}

TEST_F(Caching, AFailureIsNotKept) {
  const std::string including = "#include \"late.h\"";
  EXPECT_THROW(build(including), CompileError);
  tree.write("src/late.h", "");
  EXPECT_EQ(build(including).origin(), miss);
}

TEST_F(Caching, ThreadsThatWantOneKernelCompileItOnce) {
  const CapturedLog log;
  std::vector<std::jthread> threads;
  while (threads.size() < 16) {
    threads.emplace_back([&] { EXPECT_EQ(build(source).kernels().size(), 1); });
  }
  threads.clear();
  EXPECT_EQ(log.count("running NVRTC"), 1);
  EXPECT_EQ(cache.counters().misses, 1);
}

TEST_F(Caching, MemoryIsBoundedAndDropsWhatWasUsedLongestAgo) {
  build(numbered(0));
  const std::size_t size = fs::file_size(entries().at(0));
  options.cache = Cache{{.max_size = 0, .max_memory = (7 * size) / 2}};
  for (const int number : {0, 1, 2, 0, 3}) {
    build(numbered(number));
  }
  for (const int number : {0, 2, 3}) {
    EXPECT_EQ(build(numbered(number)).origin(), memory) << number;
  }
  EXPECT_EQ(build(numbered(1)).origin(), miss);
}

TEST_F(Caching, AUsersStoreIsAskedLastAndFillsTheNearerOnes) {
  const auto shared = std::make_shared<MapStore>();
  options.cache = Cache{{.max_size = 0, .stores = {shared}}};
  build(source);
  EXPECT_THAT(shared->values, ElementsAre(::testing::Key(::testing::MatchesRegex("[0-9a-f]{32}"))));
  for (const CacheOrigin origin : {remote, disk}) {
    options.cache = reopened({.stores = {shared}});
    EXPECT_EQ(build(source).origin(), origin);
  }
}

TEST_F(Caching, AValueUnderTheWrongKeyIsAMiss) {
  const auto shared = std::make_shared<MapStore>();
  options.cache = Cache{{.max_size = 0, .max_memory = 0, .stores = {shared}}};
  build(numbered(1));
  build(numbered(2));
  shared->values.begin()->second.swap(shared->values.rbegin()->second);
  EXPECT_THAT(build(numbered(1)).text(), HasSubstr("1001"));
}

TEST_F(Caching, AFlippedByteAnywhereInAnEntryIsAMiss) {
  const auto shared = std::make_shared<MapStore>();
  const Cache only_shared{{.max_size = 0, .max_memory = 0, .stores = {shared}}};
  const Linker linker{{compile("__device__ int x;", CodeType::cubin, {}, {.relocatable = true})},
                      {.arch = "sm_90", .cache = only_shared}};
  const ObjectCode expected = linker.link();
  std::string& entry = shared->values.begin()->second;
  for (std::size_t at = 0; at < entry.size(); ++at) {
    entry[at] ^= 1;
    ASSERT_EQ(linker.link(), expected) << at;
  }
  EXPECT_EQ(only_shared.counters(), CacheCounters{.misses = entry.size() + 1});
}

TEST_F(Caching, AStoreThatThrowsCostsOneWarning) {
  struct Broken : CacheStore {
    std::optional<std::string> load(const std::string& /*key*/) override {
      throw std::runtime_error{"down"};
    }
    void store(const std::string& /*key*/, std::string_view /*value*/) override {
      throw std::runtime_error{"down"};
    }
  };
  const CapturedLog log{LogLevel::warning};
  options.cache = reopened({.stores = {std::make_shared<Broken>()}});
  build(numbered(1));
  build(numbered(2));
  EXPECT_EQ(build(numbered(1)).origin(), memory);
  EXPECT_THAT(log.messages(), ElementsAre(HasSubstr("down")));
}

TEST_F(Caching, NeverReadsBackWhatItWrote) {
  struct Forgetful : MapStore {
    std::optional<std::string> load(const std::string& key) override {
      EXPECT_THAT(values, IsEmpty());
      return MapStore::load(key);
    }
  };
  options.cache = Cache{{.max_size = 0, .stores = {std::make_shared<Forgetful>()}}};
  EXPECT_EQ(build(source).origin(), miss);
  EXPECT_EQ(build(source).origin(), memory);
}

TEST_F(Caching, AWaitForALeaseIsBounded) {
  struct Stuck : MapStore {
    std::optional<Lease> try_lease(const std::string& /*key*/) override { return std::nullopt; }
  };
  const auto stuck = std::make_shared<Stuck>();
  options.cache = reopened({.stores = {stuck}, .max_wait = std::chrono::milliseconds{50}});
  EXPECT_EQ(build(source).origin(), miss);
  EXPECT_EQ(stuck->values.size(), 1);
}

TEST_F(Caching, TheDefaultCanBeSetInCode) {
  set_default_cache(cache);
  compile(source);
  EXPECT_EQ(compile(source).origin(), memory);
  set_default_cache(Cache::none());
  EXPECT_EQ(compile(source).origin(), miss);
}

}  // namespace
}  // namespace kiln::test
