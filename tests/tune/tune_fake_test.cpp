#include <thread>

#include "helpers/fake_driver_test.hpp"

namespace kiln::test {
namespace {

using namespace std::chrono_literals;
using ::testing::SizeIs;

const std::string source = R"(
template <int N> __global__ void k(int* data) { static_assert(N != 3, "no threes"); *data = N + M; }
)";

/// A launch takes 1 ms with a block of 64, and longer the further its block is from that.
class Tuner : public FakeDriverTest {
 protected:
  void SetUp() override {
    FakeDriverTest::SetUp();
    fake::record().on_launch = [](const fake::Launch& launch, void** arguments) {
      fake::record().clock += 1 + std::abs(static_cast<int>(launch.config.blockDimX) - 64);
      ++**static_cast<int**>(*arguments);
    };
  }

  Tuned run_tuner(const std::string& text = source, Device device = Device{0}) {
    const Stream stream{device};
    const Buffer data{stream, std::vector{7}};
    counter = data.data();
    options.directory = options.directory.empty() ? folder.path() : options.directory;
    Tuned tuned = tune(
        stream, Program{text, SourceType::cpp, {.defines = {"M=0"}, .headers = headers}}, "k",
        space, options, [](const Variant& variant) { return LaunchConfig{1, variant["block"]}; },
        data);
    EXPECT_THAT(data.to_vector(stream), ElementsAre(7));
    return tuned;
  }

  TemporaryFolder folder;
  TuneSpace space{.template_arguments = {{"N", {1}}}, .launch = {{"block", {32, 64, 128}}}};
  TuneOptions options;
  decltype(ProgramOptions::headers) headers;
  const int* counter = nullptr;
};

TEST_F(Tuner, TriesEachAllowedCombinationAndRanksThem) {
  space.macros = {{"M", {5, "(2 * 3)"}}};
  space.template_arguments = {{"N", {1, 2}}};
  space.allows = [](const Variant& each) {
    return each["block"] != 64 || (each["N"] == 2 && each.text("M") != "5");
  };
  const Tuned tuned = run_tuner();
  EXPECT_EQ(to_string(tuned.variant), "M=(2 * 3) N=2 block=64");
  EXPECT_EQ(tuned.kernel.name(), "k<2>");
  EXPECT_EQ(tuned.time.count(), 1);
  std::vector<double> times;
  times.reserve(tuned.trials.size());
  for (const Trial& trial : tuned.trials) {
    times.push_back(trial.time.value_or(0ms).count());
  }
  EXPECT_THAT(times, ElementsAre(1, 33, 33, 33, 33, 65, 65, 65, 65));
}

TEST_F(Tuner, TimesTheLeadersAgainOnceTheHostIsQuiet) {
  bool is_busy = true;
  fake::record().on_launch = [&](const fake::Launch& launch, void** /*arguments*/) {
    is_busy = is_busy && launch.config.blockDimX == 32;
    fake::record().clock += launch.config.blockDimX != 32 ? 3 : is_busy ? 4 : 2;
  };
  const Tuned tuned = run_tuner();
  EXPECT_EQ(tuned.variant["block"], 32);
  EXPECT_EQ(tuned.time.count(), 2);
}

TEST_F(Tuner, SkipsAndReportsWhatFailsToCompileOrLaunchOrIsWrong) {
  space = {.template_arguments = {{"N", {3, 1}}}, .launch = {{"block", {2048, 64, 32}}}};
  space.allows = [](const Variant& each) { return each["N"] == 1 || each["block"] == 64; };
  options.check = [] { return fake::record().launches.back().config.blockDimX != 64; };
  const Tuned tuned = run_tuner();
  EXPECT_EQ(tuned.variant["block"], 32);
  std::map<std::string, std::string> problems;
  for (const Trial& trial : tuned.trials) {
    EXPECT_EQ(trial.time.has_value(), trial.problem.empty());
    problems[to_string(trial.variant)] = trial.problem;
  }
  EXPECT_THAT(problems["N=3 block=64"], HasSubstr("no threes"));
  EXPECT_THAT(problems["N=1 block=2048"], HasSubstr("1024"));
  EXPECT_THAT(problems["N=1 block=64"], HasSubstr("wrong"));
}

TEST_F(Tuner, RestoresArraysBeforeEachRunAndAfterAnException) {
  std::vector<int> seen;
  options.check = [&] {
    seen.push_back(*counter);
    return true;
  };
  run_tuner();
  EXPECT_THAT(seen, ElementsAre(8, 8, 8));

  const Stream stream;
  const Buffer data{stream, std::vector{7}};
  const auto run_and_throw = [&](StreamRef on, const Kernel& candidate,
                                 const Variant& /*variant*/) {
    launch(on, {}, candidate, data);
    throw std::out_of_range{"the caller's own"};
  };
  EXPECT_THROW(tune(stream, Program{"__global__ void k(int*) {}"}, "k", {},
                    {.in_place = {ArrayView{data, 1}}}, run_and_throw),
               std::out_of_range);
  EXPECT_THAT(data.to_vector(stream), ElementsAre(7));
}

TEST_F(Tuner, StartsNoVariantAfterItsBudget) {
  options.budget = 3s;
  options.check = [] {
    std::this_thread::sleep_for(3s);
    return true;
  };
  const Tuned tuned = run_tuner();
  EXPECT_EQ(tuned.variant["block"], 32);
  EXPECT_THAT(tuned.trials.back().problem, HasSubstr("budget"));
  EXPECT_THAT(fake::record().launches, SizeIs(2));
}

TEST_F(Tuner, EndsACompileThatOutlastsItsBudget) {
  options.budget = 300ms;
  EXPECT_ERROR(Error, "the budget ran out", run_tuner(test_data("endless.cu") + source));
}

TEST_F(Tuner, StoresTheWinnerByDeviceSourceSpaceAndSizeClass) {
  const std::string text = "#include \"part.cuh\"\n" + source;
  headers = {{"part.cuh", ""}};
  options.size = 1000;
  const Variant winner = run_tuner(text).variant;
  options.size = 1200;
  fake::record().launches.clear();
  const Tuned stored = run_tuner(text);
  EXPECT_EQ(stored.variant, winner);
  EXPECT_EQ(stored.time.count(), 1);
  EXPECT_THAT(fake::record().launches, IsEmpty());

  EXPECT_THAT(run_tuner(text, Device{1}).trials, SizeIs(3));
  options.size = 2000;
  EXPECT_THAT(run_tuner(text).trials, SizeIs(3));
  headers = {{"part.cuh", "struct Changed;"}};
  EXPECT_THAT(run_tuner(text).trials, SizeIs(3));
  space.launch[0].values.emplace_back(256);
  EXPECT_THAT(run_tuner(text).trials, SizeIs(4));
  options.retune = true;
  EXPECT_THAT(run_tuner(text).trials, SizeIs(4));
}

TEST_F(Tuner, KeepsWinnersWhenTheCacheIsClearedOrEvicts) {
  const ScopedVariable no_folder{"KILN_TUNING_DIR", std::nullopt};
  const ScopedVariable cache_folder{"KILN_CACHE_DIR", folder.path()};
  const auto trials = [] {
    return tune(Stream{}, Program{"__global__ void k() {}"}, "k", {}, {}, [](auto&&...) {}).trials;
  };
  EXPECT_THAT(trials(), SizeIs(1));
  const Cache cache{{.directory = folder.path(), .max_size = 1}};
  compile("__global__ void k() {}", CodeType::cubin, {}, {.cache = cache});
  cache.clear();
  EXPECT_THAT(trials(), IsEmpty());
}

TEST_F(Tuner, ADamagedOrUnwritableResultCostsAWarning) {
  run_tuner();
  folder.write(fs::directory_iterator{folder.path()}->path().filename(), "KILNTUNE, once");
  const CapturedLog log{LogLevel::warning};
  EXPECT_THAT(run_tuner().trials, SizeIs(3));
  options.directory = folder.write("file", "") / "below";
  EXPECT_EQ(run_tuner().variant["block"], 64);
  EXPECT_THAT(log.messages(), ElementsAre(HasSubstr("is ignored"), HasSubstr("is not stored")));
}

TEST_F(Tuner, FindsAndWritesTheGoldenResultOfVersion1) {
  space.macros = {{"M", {"one"}}};
  const std::string text = "constexpr int one = 1;" + source;
  const std::string name = "47b82467beb553ffbfc74e19c0e83e15.tune";
  run_tuner(text);
  EXPECT_TRUE(read_text(folder / name) == test_data("kernel_v1.tune"));
  folder.write(name, test_data("kernel_v1.tune"));
  const Tuned stored = run_tuner(text);
  EXPECT_EQ(to_string(stored.variant), "M=one N=1 block=64");
  EXPECT_THAT(stored.trials, IsEmpty());
}

TEST_F(Tuner, RefusesASpaceThatMakesNoSense) {
  const auto with = [&](const TuneSpace& changed) {
    space = changed;
    run_tuner();
  };
  EXPECT_ERROR(ArgumentError, "M with no values", with({.macros = {{"M", {}}}}));
  EXPECT_ERROR(ArgumentError, "M twice", with({.macros = {{"M", {1}}}, .launch = {{"M", {1}}}}));
  EXPECT_ERROR(ArgumentError, "rules out every", with({.allows = [](auto&) { return false; }}));
  EXPECT_ERROR(Error, "has no block", with({.template_arguments = {{"N", {1}}}}));
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

}  // namespace
}  // namespace kiln::test
