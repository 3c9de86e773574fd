#include "planner/gather.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace kiln::planner {
namespace {

using detail::Estimate;
using detail::PlanStudy;

/// The seconds of one step, over a loop of about `duration`.
double time_plan(const Instance& instance, const LoopPlan& plan, double expected, double duration,
                 StreamRef stream) {
  // Two passes return the state to its bound arrays with no copy, and a graph is made only for 96
  // steps or more.
  const std::int64_t period = plan.method == LoopMethod::graph ? 96 : 2 * plan.depth;
  const std::int64_t periods = std::llround(duration / expected / static_cast<double>(period));
  const std::int64_t steps =
      period * std::clamp<std::int64_t>(periods, 1, Instance::max_steps / period);
  const auto iterate = [&](std::int64_t count) {
    instance.step().iterate(stream, count, instance.feed(), {.plan = plan});
  };
  instance.reset(stream);
  // The first replay gives the arrays their rims, so the second is of another graph.
  iterate(plan.method == LoopMethod::graph ? 2 * period : period);
  const Event start{stream, {.timing = true}};
  iterate(steps);
  const Milliseconds time = Event{stream, {.timing = true}} - start;
  return 1e-3 * time.count() / static_cast<double>(steps);
}

std::vector<Estimate> draw_sample(std::vector<Estimate> ranked, const Sample& sample) {
  constexpr std::ptrdiff_t max_others = 100;
  const auto passes = std::ranges::stable_partition(ranked, &Estimate::is_final).begin();
  const auto others =
      passes + std::min(static_cast<std::ptrdiff_t>(sample.likeliest), ranked.end() - passes);
  std::vector<Estimate> drawn{ranked.begin(), others};
  std::sample(others, others + std::min(max_others, ranked.end() - others),
              std::back_inserter(drawn), sample.others,
              std::mt19937{static_cast<unsigned>(ranked.size())});
  return drawn;
}

}  // namespace

void gather(TimedProblem& timed, const Sample& sample, StreamRef stream) {
  constexpr double duration = 4e-3;
  const Device device = stream.device();
  const Instance instance{timed.problem, stream};
  const PlanStudy study{instance.step(), instance.feed()};
  std::vector<Estimate> drawn = draw_sample(study.rank(PlanStudy::model_of(device)), sample);
  std::erase_if(drawn, [&](const Estimate& each) {
    // A plan of one step may mean several kernels.
    const TimeLoop loop{instance.step(), instance.feed(), {.plan = each.plan}};
    return timed.find(each.plan) != nullptr ||
           (!each.is_final && loop.schedule(device).find("\n  pass\n") == std::string::npos);
  });
  std::vector<LoopPlan> passes;
  for (const Estimate& each : drawn) {
    if (!each.is_final) {
      passes.push_back(each.plan);
    }
  }
  const std::vector<std::optional<Resources>> compiled = study.compile(passes, device);
  for (auto next = compiled.begin(); const auto& [plan, expected, is_final] : drawn) {
    if (const std::optional<Resources> resources = is_final ? std::nullopt : *next++;
        is_final || resources) {
      timed.timings.push_back(
          {plan, resources, time_plan(instance, plan, expected, duration, stream)});
    }
  }
}

std::array<Timing, 2> time_untuned_and_tuned(const Problem& problem, StreamRef stream) {
  constexpr double duration = 30e-3;
  constexpr std::size_t turns = 3;
  const Instance instance{problem, stream};
  const TimeLoop loop{instance.step(), instance.feed()};
  const LoopPlan untuned = loop.plan(stream.device());
  instance.reset(stream);
  const Trial winner = loop.tune(stream, {.retune = true}).front();
  const double expected = 1e-3 * winner.time.value_or(Milliseconds{1}).count();
  std::array<Timing, 2> both{{{untuned, {}, 0}, {loop.plan(stream.device()), {}, 0}}};
  std::array<std::array<double, turns>, 2> times{};
  for (std::size_t turn = 0; turn < 2 * turns; ++turn) {
    times.at(turn % 2).at(turn / 2) =
        time_plan(instance, both.at(turn % 2).plan, expected, duration, stream);
  }
  for (std::size_t which = 0; which < 2; ++which) {
    std::ranges::sort(times.at(which));
    both.at(which).seconds = times.at(which)[turns / 2];
  }
  return both;
}

}  // namespace kiln::planner
