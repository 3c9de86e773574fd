#include <algorithm>
#include <bit>
#include <utility>

#include "stencil/loop/fusion.hpp"

namespace kiln::detail {
namespace {

using Axis = PassShape::Axis;

constexpr int max_depth = 64;

bool folds(Boundary rule) {
  return rule == Boundary::reflect || rule == Boundary::mirror || rule == Boundary::nearest;
}

bool folds(const Axis& axis) { return folds(axis.rule.low) || folds(axis.rule.high); }

bool has_constant(const Axis& axis) {
  return axis.rule.low == Boundary::constant || axis.rule.high == Boundary::constant;
}

int round_up(int count, int unit) { return (count + unit - 1) / unit * unit; }

std::string check_tiling(const PassShape& shape) {
  const auto& [cells, threads, min_blocks] = shape.plan.tiling;
  const std::size_t rank = shape.fusion.analysis.rank;
  const bool has_y = shape.plan.axes[1] < rank;
  const double all_threads = static_cast<double>(threads.x) * threads.y;
  const double all_cells = static_cast<double>(cells.x) * cells.y;
  if (shape.depth < 2 || shape.depth > max_depth) {
    return fmt::format("its depth must be 2 to {}", max_depth);
  }
  if (shape.is_resident && shape.fusion.analysis.rank == 3) {
    return "a resident tile has one or two axes";
  }
  if (rank == 2 && !has_y &&
      (threads.x != 32 || cells.y != 1 ||
       static_cast<unsigned>(shape.depth) % std::max(threads.y, 1U) != 0)) {
    return "with two axes it has one row of cells, 32 threads along x, and along y a count of "
           "pipeline stages that divides its depth";
  }
  const bool fits = all_cells >= 1 && all_cells <= 32 && cells.z == 1 && threads.z == 1 &&
                    (rank > 1 || cells.y * threads.y == 1) && threads.x >= 4 &&
                    32 % threads.x == 0 && all_threads >= 32 && all_threads <= 1024 &&
                    static_cast<int>(all_threads) % 32 == 0 && min_blocks >= 1 &&
                    min_blocks * all_threads <= 2048;
  return fits ? ""
              : fmt::format(
                    "its tiling must have {}; up to 32 cells; 4, 8, 16 or 32 threads along x, in "
                    "whole warps up to 1024; and min_blocks up to 2048 threads",
                    rank > 1 ? "two axes" : "one axis");
}

Axis measure_axis(const PassShape& shape, std::size_t place) {
  const Fusion& fusion = shape.fusion;
  const std::size_t own = shape.plan.axes[place];
  Axis axis;
  if (own >= fusion.analysis.rank) {
    return axis;
  }
  axis.rule = fusion.boundaries[own];
  axis.extent = static_cast<int>(fusion.binding.fields[fusion.binding.lead].shape()[own]);
  for (const Fusion::Channel& channel : fusion.channels) {
    for (const Node* read : channel.reads) {
      axis.before = std::max(axis.before, -read->offsets[own]);
      axis.after = std::max(axis.after, read->offsets[own]);
    }
  }
  if (folds(axis)) {
    axis.before = axis.after = std::max(axis.before, axis.after);
  }
  if (place < 2) {
    const Tiling& tiling = shape.plan.tiling;
    axis.cells = static_cast<int>(place == 0 ? tiling.cells.x : tiling.cells.y);
    axis.threads = static_cast<int>(place == 0 ? tiling.threads.x : tiling.threads.y);
  }
  const int unit = place == 0 ? shape.pack : 1;
  axis.halo = round_up(shape.depth * axis.before, unit) + round_up(shape.depth * axis.after, unit);
  const int covered = axis.extent - (axis.rule.low == Boundary::wrap ? 0 : axis.halo);
  const int own_cells = std::max((axis.cells * axis.threads) - axis.halo, 1);
  axis.columns = place < 2 ? std::max((covered + own_cells - 1) / own_cells, 1) : 1;
  return axis;
}

PassShape::Level level_of(const PassShape& shape, const Fusion::Channel& channel) {
  const Axis& z = shape.axes[2];
  PassShape::Level level{shape.is_running_sum ? 1 + shape.cross_age : 1 + z.after};
  for (const Node* read : channel.reads) {
    const Offset offset = offsets_of(*read, shape.plan);
    const int reach = std::abs(offset[2]);
    for (int dz = folds(z) ? -reach : offset[2]; dz <= (folds(z) ? reach : offset[2]); ++dz) {
      const int age = shape.is_running_sum ? 0 : z.after - dz;
      const int cross_age = age + shape.cross_age;
      level.ages = std::max(level.ages, age + 1);
      level.sides |= offset[0] != 0 ? 1U << age : 0;
      level.crosses |= offset[1] != 0 ? 1U << cross_age : 0;
      level.corners |= offset[0] != 0 && offset[1] != 0 ? 1U << cross_age : 0;
    }
  }
  return level;
}

std::size_t count_shared_memory(const PassShape& shape) {
  const auto& [x, y, z] = shape.axes;
  const int word = shape.plan.is_double ? 8 : 4;
  const bool changes_hands = x.cells != shape.pack || shape.stages > 1;
  const int pitch = (x.cells * word) + (x.cells * word % 32 == 0 ? 16 : 0);
  int bytes = (shape.ahead + 1 + (changes_hands ? 2 * shape.stages : 0)) *
              static_cast<int>(shape.levels.size()) * y.cells * x.threads * y.threads * pitch;
  for (const PassShape::Level& level : shape.levels) {
    const int slots = static_cast<int>(std::bit_width(level.crosses));
    const int buffers = slots <= 1 ? 2 * slots : shape.depth * slots;
    bytes +=
        16 + (buffers * std::min(y.before + y.after, y.cells) * x.cells * shape.threads() * word);
  }
  return static_cast<std::size_t>(bytes);
}

}  // namespace

PassShape::PassShape(const Fusion& of, const LoopPlan& loop_plan)
    : fusion{of},
      plan{of.plan},
      depth{loop_plan.depth},
      is_resident{loop_plan.method == LoopMethod::resident || of.analysis.rank == 1} {
  if (!is_resident && fusion.analysis.rank == 2) {
    std::swap(plan.axes[1], plan.axes[2]);
  }
  plan.tiling = loop_plan.tiling;
  obstacle = fusion.obstacle.empty() ? check_tiling(*this) : fusion.obstacle;
  if (!obstacle.empty()) {
    return;
  }
  if (!is_resident && fusion.analysis.rank == 2) {
    stages = static_cast<int>(std::exchange(plan.tiling.threads.y, 1));
  }
  pack = plan.tiling.cells.x % plan.width == 0 ? static_cast<int>(plan.width) : 1;
  for (std::size_t place = 0; place < 3; ++place) {
    axes[place] = measure_axis(*this, place);
    if (const Axis& axis = axes[place]; place < 2 && axis.halo >= axis.cells * axis.threads) {
      obstacle = fmt::format("its halo of {} cells along {} leaves a block none of its own",
                             axis.halo, "xy"[place]);
    }
  }

  const auto& [x, y, z] = axes;
  is_running_sum = !is_resident && !fusion.terms.empty() && !folds(z);
  const auto can_wait = [&](const Fusion::Term& term) {
    const Offset offset = offsets_of(*term.read, plan);
    return offset[1] == 0 || offset[2] < axes[2].after;
  };
  cross_age = is_running_sum && y.before + y.after > 0 && !folds(y) && !has_constant(y) &&
                      std::ranges::all_of(fusion.terms, can_wait)
                  ? 1
                  : 0;
  for (const Fusion::Channel& channel : fusion.channels) {
    levels.push_back(level_of(*this, channel));
  }
  ahead = is_resident ? 1 : fusion.analysis.rank == 2 ? 4 : 3;
  // A plane that moves from register to register comes back to its first after as many rounds.
  unroll = is_resident      ? 1
           : is_running_sum ? 2
                            : std::min(std::ranges::max(levels, {}, &Level::ages).ages, 5);
  has_sides = x.rule.low != Boundary::wrap || (y.extent > 1 && y.rule.low != Boundary::wrap);
  shared_memory = count_shared_memory(*this);
}

bool PassShape::has_barrier_each_step() const {
  return std::ranges::any_of(levels, [](const Level& level) { return (level.crosses & 1) != 0; });
}

}  // namespace kiln::detail
