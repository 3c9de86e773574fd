#include "domain/common_plan.hpp"

#include "stencil/run/device_model.hpp"
#include "stencil/schedule/plans.hpp"
#include "support/log.hpp"

namespace kiln::detail {
namespace {

/// The least time of a cycle, in seconds, however little the device has to do.
constexpr double cycle_time = 100e-6;
/// A plan stays a candidate if its share of `cycle_time` is within this factor of the best time.
constexpr double near_best = 1.05;

/// Whether this rank's block has the middle of the box. Other blocks may have little of the box, so
/// their plans would not be typical.
bool proposes_plan(const DomainStep& step) {
  const Box& block = step.domain->block;
  for (std::size_t axis = 0; axis < block.end.size(); ++axis) {
    const std::int64_t middle = std::min((step.box.begin[axis] + step.box.end[axis]) / 2,
                                         step.domain->decomposition.shape[axis] - 1);
    if (middle < block.begin[axis] || middle >= block.end[axis]) {
      return false;
    }
  }
  return true;
}

LoopPlan propose(Loop& loop, std::optional<std::int64_t> max_depth, Device device) {
  if (!max_depth) {
    return loop.plan(device);
  }
  std::vector<Estimate> ranked = loop.planner().rank(model_of(device));
  const auto is_unfit = [&](const LoopPlan& plan) {
    return plan.method == LoopMethod::graph || plan.depth > *max_depth;
  };
  if (const std::optional<LoopPlan> tuned = loop.tuned_plan(device); tuned && !is_unfit(*tuned)) {
    return *tuned;
  }
  std::erase_if(ranked, [&](const Estimate& each) { return is_unfit(each.plan); });
  const auto time_of = [](const Estimate& each) {
    return std::max(each.seconds, cycle_time / each.plan.depth);
  };
  if (ranked.empty()) {
    return {};
  }
  const double best = time_of(std::ranges::min(ranked, {}, time_of));
  std::erase_if(ranked, [&](const Estimate& each) {
    return cycle_time / each.plan.depth > near_best * best;
  });
  return loop.choose(std::move(ranked), device);
}

}  // namespace

LoopPlan plan_of_edge(const Loop& loop, int steps, Device device) {
  std::vector<Estimate> ranked = loop.planner().rank(model_of(device));
  std::erase_if(ranked, [&](const Estimate& each) {
    return each.plan.method == LoopMethod::graph || steps % each.plan.depth != 0;
  });
  return ranked.empty() ? LoopPlan{} : loop.choose(std::move(ranked), device);
}

std::string why_not_plan(const Loop& loop, const LoopPlan& plan, Device device) {
  return loop.planner().why_unusable(plan, model_of(device));
}

LoopPlan choose_common_plan(const DomainStep& step, const Feed& feed, const LoopOptions& options) {
  const DomainState& domain = *step.domain;
  const std::optional<std::int64_t> max_depth = step.max_depth();
  std::unique_ptr<BlockPart> block;
  std::array<std::byte, sizeof(LoopPlan)> proposal{};
  domain.communicator.together("plan", [&] {
    block = std::make_unique<BlockPart>(step, PartRegion{domain.block, domain.block}, true);
    Loop& loop = block->make_loop(feed, options);
    if (options.plan && max_depth && options.plan->depth > *max_depth) {
      fail("{}: the plan \"{}\" cannot be used: the blocks have room for the halo of {} steps",
           step.program.file, to_string(*options.plan), *max_depth);
    }
    if (proposes_plan(step)) {
      proposal = std::bit_cast<decltype(proposal)>(
          options.plan ? loop.plan(domain.device) : propose(loop, max_depth, domain.device));
    }
  });
  const auto plan = std::bit_cast<LoopPlan>(domain.communicator.or_of_ranks(proposal));
  std::string why_not;
  domain.communicator.together("plan", [&] {
    why_not =
        is_empty(block->bound().bound.box) ? "" : why_not_plan(*block->loop(), plan, domain.device);
    if (options.plan && !why_not.empty()) {
      fail("{}: the plan \"{}\" cannot be used: {}", step.program.file, to_string(plan), why_not);
    }
  });
  LoopPlan common = domain.communicator.or_of_ranks(!why_not.empty()) ? LoopPlan{} : plan;
  if (!uses_passes(common)) {
    common = {common.method};  // A cycle takes `depth` steps, and only that of a pass is checked.
  }
  log(LogLevel::info, "{} is iterated on {} blocks by the plan: {}", step.program.file,
      to_string(domain.decomposition.blocks), to_string(common));
  return common;
}

}  // namespace kiln::detail
