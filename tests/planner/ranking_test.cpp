// The planner against the timings in tools/planner/timings/, and the tool that fits it to them.

#include <cmath>

#include "helpers/testing.hpp"
#include "planner/fit.hpp"
#include "planner/judge.hpp"

namespace kiln::test {
namespace {

using namespace planner;

Summary judge(const Timings& timings, const detail::Weights& weights) {
  std::vector<double> shares;
  shares.reserve(timings.problems.size());
  for (const TimedProblem& timed : timings.problems) {
    shares.push_back(timed.best() / choice_for(timed, {timings.hardware, weights}).seconds);
  }
  return Summary{shares};
}

TEST(Ranking, TheBuiltInWeightsChooseWellAmongTheStoredTimings) {
  const Timings timings = read_timings(KILN_TIMINGS);
  ASSERT_GE(timings.problems.size(), 100);
  const Summary summary = judge(timings, {});
  EXPECT_GE(summary.mean, 0.95);
  // The worst is Yee on a tiny grid, whose sweeps in a graph take longer than the model says.
  EXPECT_GE(summary.worst, 0.68);
}

TEST(Ranking, AFitMendsWeightsThatAreWrong) {
  Timings timings = read_timings(KILN_TIMINGS);
  timings.problems.resize(8);
  detail::Weights wrong;
  wrong.exchange_cycles *= 5;
  wrong.kept_registers /= 3;
  const detail::Weights fitted = fit(timings, wrong);
  EXPECT_LT(fitted.exchange_cycles, 0.7 * wrong.exchange_cycles);
  EXPECT_GT(fitted.kept_registers, 2 * wrong.kept_registers);
  EXPECT_GE(judge(timings, fitted).mean, 0.95);
  const detail::Weights in_part = fit(timings, wrong, {"kept_"});
  EXPECT_GT(in_part.kept_registers, 2 * wrong.kept_registers);
  // A fit rounds all weights to three digits.
  EXPECT_NEAR(in_part.exchange_cycles / wrong.exchange_cycles, 1, 0.005);
}

TEST(Ranking, AFinalistThatSpillsLosesItsPlace) {
  const Instance instance{to_problem("star2d5 double ghost 8192x8192")};
  const detail::PlanStudy study{instance.step(), instance.feed()};
  const std::vector<detail::Estimate> ranked = study.rank({});
  std::vector<std::size_t> compile_counts;
  const auto choose = [&](std::size_t stack_of_first) {
    compile_counts.clear();
    return study.choose(ranked, {}, [&](const std::vector<LoopPlan>& plans) {
      compile_counts.push_back(plans.size());
      std::vector<std::optional<Resources>> all;
      for (const LoopPlan& plan : plans) {
        const auto [wanted, limit] = study.registers(plan, {});
        all.emplace_back(Resources{std::min(static_cast<int>(wanted), limit), 0,
                                   plan == ranked[0].plan ? stack_of_first : 0});
      }
      return all;
    });
  };
  EXPECT_EQ(choose(0), ranked[0].plan);
  EXPECT_THAT(compile_counts, ElementsAre(1));
  EXPECT_NE(choose(800), ranked[0].plan);
  EXPECT_THAT(compile_counts, ElementsAre(1, 4));
}

TEST(Ranking, TimingsAndWeightsGoThroughTheirFiles) {
  const TemporaryFolder folder;
  write_timings(read_timings(KILN_TIMINGS), folder / "copy");
  EXPECT_EQ(read_text(folder / "copy"), read_text(KILN_TIMINGS));
  folder.write("bad", "device 1 1 1 1 2 1 1 A\nproblem star2d5 float ghost 8x8\nfused 2 4x1\n");
  EXPECT_ERROR(std::runtime_error, "bad:3: this is no timing", read_timings(folder / "bad"));

  folder.write("weights.def", read_text(KILN_WEIGHTS));
  write_source({}, folder / "weights.def");
  EXPECT_EQ(read_text(folder / "weights.def"), read_text(KILN_WEIGHTS));
  write_source({.base_registers = 12.345}, folder / "weights.def");
  EXPECT_THAT(read_text(folder / "weights.def"), HasSubstr("KILN_WEIGHT(base_registers, 12.3)"));
}

}  // namespace
}  // namespace kiln::test
