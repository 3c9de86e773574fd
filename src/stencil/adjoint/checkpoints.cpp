#include "stencil/adjoint/checkpoints.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace kiln::detail {
namespace {

std::int64_t parts_of(std::int64_t total, std::int64_t part) { return ((total - 1) / part) + 1; }

/// How a run of blocks is best reversed.
struct Binomial {
  /// `checkpoints` counts that of the first block.
  Binomial(std::int64_t blocks, std::int64_t checkpoints) {
    const auto count = static_cast<double>(blocks);
    const auto room = static_cast<double>(checkpoints);
    if (checkpoints == 1 || blocks == 1) {
      repeats = count * (count - 1) / 2;
      first_stride = blocks - 1;
      return;
    }
    // If no block is passed over more than r times, (room + r choose r) blocks can be reversed.
    double passes = 1;
    double reach = 1;  // With one pass fewer.
    while (reach * (room + passes) / passes < count) {
      reach = std::round(reach * (room + passes) / passes);
      ++passes;
    }
    repeats = (passes * count) - (reach * (room + passes) / (room + 1));
    first_stride = std::llround(std::min(reach, count - (reach * room / (room + passes - 1))));
  }

  double repeats;             ///< The blocks that are passed over without being recorded.
  std::int64_t first_stride;  ///< The blocks up to the next checkpoint.
};

void reverse_segment(const CheckpointPlan& plan, const CheckpointActions& actions,
                     std::int64_t segment) {
  struct Checkpoint {
    std::int64_t number;
    std::int64_t block;
  };
  std::vector<Checkpoint> held{{segment, segment * plan.segment}};
  const std::int64_t end = std::min((segment + 1) * plan.segment, parts_of(plan.steps, plan.block));
  for (std::int64_t last = end - 1; !held.empty(); --last) {
    std::int64_t block = held.back().block;
    actions.load(held.back().number, block * plan.block);
    while (block < last) {
      const std::int64_t stride =
          Binomial{last + 1 - block, plan.spares + 2 - std::ssize(held)}.first_stride;
      actions.advance(stride * plan.block);
      if (block += stride; block < last) {
        held.push_back({plan.kept() + std::ssize(held), block});
        actions.save(held.back().number);
      }
    }
    actions.undo(last * plan.block, std::min(plan.block, plan.steps - (last * plan.block)));
    if (held.back().block == last) {
      held.pop_back();
    }
  }
}

}  // namespace

CheckpointPlan plan_checkpoints(std::int64_t steps, const CheckpointSizes& sizes,
                                std::optional<std::size_t> bytes) {
  const double room = bytes ? static_cast<double>(*bytes) : std::numeric_limits<double>::max();
  const auto checkpoint = static_cast<double>(sizes.checkpoint);
  const auto next = [](std::int64_t count) { return count + 1 + (count / 32); };
  CheckpointPlan best{.steps = steps, .segment = steps};
  std::pair least{std::numeric_limits<double>::infinity(), 0.0};
  for (std::int64_t block = 1; block <= steps; block = next(block)) {
    const double records = static_cast<double>(block) * static_cast<double>(sizes.record);
    const std::int64_t blocks = parts_of(steps, block);
    const auto count = static_cast<std::int64_t>(std::clamp(
        std::floor((room - records) / checkpoint), -1.0, static_cast<double>(blocks - 1)));
    for (std::int64_t spares = 0; spares <= count; spares = next(spares)) {
      const CheckpointPlan plan{steps, block, parts_of(blocks, count - spares + 1), spares};
      const std::int64_t rest = blocks - (plan.kept() * plan.segment);
      const double repeats =
          (static_cast<double>(plan.kept()) * Binomial{plan.segment, spares + 1}.repeats) +
          Binomial{rest, spares + 1}.repeats;
      const std::pair cost{repeats * static_cast<double>(block),
                           records + (static_cast<double>(plan.kept() + spares) * checkpoint)};
      best = cost < least ? plan : best;
      least = std::min(cost, least);
    }
  }
  return best;
}

void reverse(const CheckpointPlan& plan, const CheckpointActions& actions) {
  for (std::int64_t segment = plan.kept(); segment >= 0; --segment) {
    reverse_segment(plan, actions, segment);
  }
}

}  // namespace kiln::detail
