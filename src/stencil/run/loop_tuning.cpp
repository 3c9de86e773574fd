// `Loop::tune`, which times the likeliest plans and stores the winner.

#include <algorithm>

#include "kiln/module.hpp"
#include "stencil/front/bind_series.hpp"
#include "stencil/run/device_model.hpp"
#include "stencil/run/loop.hpp"
#include "stencil/run/tuned_steps.hpp"
#include "stencil/schedule/plans.hpp"
#include "tune/search.hpp"
#include "tune/winners.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t max_pass_plans = 48;

/// The planner's choice, the likeliest other passes, and every plan that needs none.
std::vector<Variant> variants_of(const LoopPlan& first, const std::vector<Estimate>& ranked) {
  std::vector variants{to_variant(first)};
  for (const Estimate& each : ranked) {
    if (each.plan != first && (variants.size() < max_pass_plans || !uses_passes(each.plan))) {
      variants.push_back(to_variant(each.plan));
    }
  }
  return variants;
}

}  // namespace

std::string Loop::problem() const {
  return loop_problem(stencil_, *bound_.plans, binding_, feed_, arrays_.why_no_passes().empty());
}

std::vector<Trial> Loop::tune(StreamRef stream, TuneOptions options) {
  const Device device = stream.device();
  const CostModel& model = model_of(device);
  const LoopPlan before = plan(device);
  settle(stream);
  const WinnerFile file{options.directory, device, problem()};
  const auto stored = options.retune ? std::nullopt : file.load();
  if (const auto tuned = stored ? to_plan(stored->variant) : std::nullopt;
      tuned && planner_.why_unusable(*tuned, model).empty()) {
    adopt(*tuned, device);
    return {};
  }

  for (std::size_t slot = 0; slot < stencil_.program.fields.size(); ++slot) {
    const ir::Field& field = stencil_.program.fields[slot];
    const bool is_source = std::ranges::count(roles_.chains, slot, &Roles::Chain::source) > 0;
    if (feed_.contains(field.name) || (!field.written.empty() && !is_source)) {
      options.in_place.push_back(arrays_.all()[slot]);
    }
  }
  require_rows(stencil_.program, binding_, clock_.step, 1);
  for (std::size_t slot = 0; slot < binding_.series.size(); ++slot) {
    if (stencil_.program.series[slot].is_written) {
      options.in_place.push_back(binding_.series[slot]);
    }
  }
  const std::int64_t first_step = clock_.step;
  const auto job_of = [&](const Variant& variant) -> std::optional<Job> {
    const LoopPlan candidate = to_plan(variant).value_or(LoopPlan{});
    if (!planner_.takes_passes(candidate, model)) {
      return std::nullopt;
    }
    return pass_program(candidate, device);
  };
  // Each count of steps below returns a chain of two or three arrays to its bound ones without a
  // copy.
  const bool is_small = arrays_.all()[binding_.lead].size() < std::size_t{1} << 22;
  const auto load = [&](const Variant& variant, const std::optional<ObjectCode>& code) {
    const LoopPlan candidate = to_plan(variant).value_or(LoopPlan{});
    adopt(candidate, device, code ? std::optional{Module{*code}.kernel("pass")} : std::nullopt);
    const int steps = takes_passes_ ? candidate.depth * (is_small ? 16 : 2) : is_small ? 192 : 6;
    const bool has_last_sweep = takes_passes_ && (roles_.has_outputs || !binding_.results.empty());
    return Runnable{[=, this](int count) {
                      if (has_last_sweep) {
                        find_points(stream);
                        run_passes(stream, std::int64_t{steps} * count);
                      } else {
                        take_steps(stream, std::int64_t{steps} * count);
                      }
                      clock_.step = first_step;
                      settle(stream);
                      note_use(stream, true);
                    },
                    static_cast<double>(steps)};
  };
  // A candidate that fails must not be timed as the plan that it would fall back to.
  may_fall_back_ = false;
  try {
    take_scalars();
    std::vector<Trial> trials =
        search(stream,
               {variants_of(next_plan(device).value_or(LoopPlan{}), planner_.rank(model)), job_of,
                load, true},
               options, stencil_.options.name);
    file.store({trials.front().variant, trials.front().time.value_or(Milliseconds{})});
    adopt(to_plan(trials.front().variant).value_or(before), device);
    may_fall_back_ = !options_.plan;
    return trials;
  } catch (...) {
    clock_.step = first_step;
    adopt(before, device);
    may_fall_back_ = !options_.plan;
    throw;
  }
}

}  // namespace kiln::detail
