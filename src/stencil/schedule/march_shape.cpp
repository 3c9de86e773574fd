#include <algorithm>
#include <bit>
#include <utility>

#include "stencil/schedule/fusion.hpp"

namespace kiln::detail {
namespace {

using Axis = MarchShape::Axis;

constexpr int max_depth = 64;

/// A multiprocessor's instruction cache holds about this many.
constexpr double max_unrolled_code = 2000;
/// Of shared memory, for the planes on their way.
constexpr int max_planes_bytes = 176 << 10;

int round_up(int count, int unit) { return (count + unit - 1) / unit * unit; }

std::string check_march_tiling(const MarchShape& shape) {
  const auto& [cells, threads, min_blocks] = shape.plan.tiling;
  const std::size_t rank = shape.fusion.program.rank;
  const bool has_y = shape.march.axes[1] < rank;
  const double all_threads = static_cast<double>(threads.x) * threads.y;
  const double all_cells = static_cast<double>(cells.x) * cells.y;
  if (shape.plan.depth < 1 || shape.plan.depth > max_depth) {
    return fmt::format("its depth must be 1 to {}", max_depth);
  }
  if (shape.is_resident && shape.fusion.program.rank == 3) {
    return "a resident tile has one or two axes";
  }
  if (rank == 2 && !has_y &&
      (threads.x != 32 || cells.y != 1 ||
       static_cast<unsigned>(shape.plan.depth) % std::max(threads.y, 1U) != 0)) {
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

Axis measure_axis(const MarchShape& shape, std::size_t place) {
  const Fusion& fusion = shape.fusion;
  const std::size_t own = shape.march.axes[place];
  Axis axis;
  if (own >= fusion.program.rank) {
    return axis;
  }
  axis.wraps = fusion.wraps[own];
  axis.has_rule = std::ranges::any_of(fusion.program.rules, [&](const ir::Rule& rule) {
    return rule[own].low != Boundary::ghost && rule[own].low != Boundary::wrap;
  });
  axis.extent = static_cast<int>(fusion.binding.grid[own]);
  axis.before = shape.march.halo[place].before;
  axis.after = shape.march.halo[place].after;
  if (place < 2) {
    const Tiling& tiling = shape.plan.tiling;
    axis.cells = static_cast<int>(place == 0 ? tiling.cells.x : tiling.cells.y);
    axis.threads = static_cast<int>(place == 0 ? tiling.threads.x : tiling.threads.y);
  }
  const int unit = place == 0 ? shape.pack : 1;
  axis.halo = round_up(shape.plan.depth * axis.before, unit) +
              round_up(shape.plan.depth * axis.after, unit);
  const int covered = axis.extent - (axis.wraps ? 0 : axis.halo);
  const int own_cells = std::max((axis.cells * axis.threads) - axis.halo, 1);
  axis.columns = place < 2 ? std::max((covered + own_cells - 1) / own_cells, 1) : 1;
  return axis;
}

int bytes_of_planes(const MarchShape& shape) {
  const auto& [x, y, z] = shape.axes;
  const int word = shape.fusion.program.is_double ? 8 : 4;
  const bool changes_hands = x.cells != shape.pack || shape.stages > 1;
  const int pitch = (x.cells * word) + (x.cells * word % 32 == 0 ? 16 : 0);
  return (shape.ahead + 1 + (changes_hands ? 2 * shape.stages : 0)) * shape.plain_channels() *
         y.cells * x.threads * y.threads * pitch;
}

std::size_t count_shared_memory(const MarchShape& shape) {
  const ir::Program& program = shape.fusion.program;
  const auto& [x, y, z] = shape.axes;
  auto bytes = static_cast<std::size_t>(bytes_of_planes(shape));
  for (const March::Level& level : shape.march.levels) {
    const std::size_t word =
        program[level.value].type != ir::ValueType::real || program.is_double ? 8 : 4;
    const int slots = static_cast<int>(std::bit_width(level.crosses));
    const int buffers = slots <= 1 ? 2 * slots : shape.plan.depth * slots;
    bytes += 16 + (word * static_cast<std::size_t>(buffers * std::min(level.rows.both(), y.cells) *
                                                   x.cells * shape.threads()));
  }
  return bytes;
}

/// A plane that moves from register to register comes back to its first after as many rounds.
int choose_unroll(const MarchShape& shape) {
  const March& march = shape.march;
  if (shape.is_resident || march.is_running_sum) {
    return shape.is_resident ? 1 : 2;
  }
  int ages = 1;
  std::ranges::for_each(march.levels,
                        [&](const March::Level& level) { ages = std::max(ages, level.ages); });
  if (march.phases.size() == 1) {
    return std::min(ages, 5);
  }
  const double code = march.operations * shape.cells() * shape.stage_depth();
  return std::clamp(static_cast<int>(max_unrolled_code / code), 1, std::min(ages, 3));
}

}  // namespace

MarchShape::MarchShape(const Fusion& of, const LoopPlan& loop_plan, bool is_for_costs)
    : fusion{of},
      plan{loop_plan},
      is_resident{plan.method == LoopMethod::resident || of.program.rank == 1},
      march{is_resident    ? of.resident
            : is_for_costs ? of.marching_for_costs
                           : of.marching} {
  obstacle = fusion.obstacle.empty() ? check_march_tiling(*this) : fusion.obstacle;
  if (!obstacle.empty()) {
    return;
  }
  if (!is_resident && fusion.program.rank == 2) {
    stages = static_cast<int>(plan.tiling.threads.y);
  }
  if (stages > 1 && fusion.plain_outputs < fusion.outputs) {
    obstacle = "a pipeline takes a state of the type of the arithmetic, with its components apart";
  }
  pack =
      plan.tiling.cells.x % fusion.layouts.width == 0 ? static_cast<int>(fusion.layouts.width) : 1;
  for (std::size_t place = 0; place < 3; ++place) {
    axes[place] = measure_axis(*this, place);
    if (const Axis& axis = axes[place]; place < 2 && axis.halo >= axis.cells * axis.threads) {
      obstacle = fmt::format("its halo of {} cells along {} leaves a block none of its own",
                             axis.halo, "xy"[place]);
    }
  }
  // Many channels keep enough reads in flight with fewer planes of each.
  ahead = is_resident ? 1 : channels() > 3 ? 2 : fusion.program.rank == 2 ? 4 : 3;
  ahead = channels() > 3 && bytes_of_planes(*this) > max_planes_bytes ? 1 : ahead;
  ahead = fusion.plain_inputs == 0 ? 1 : ahead;
  unroll = choose_unroll(*this);
  has_sides = !axes[0].wraps || (axes[1].extent > 1 && !axes[1].wraps);
  shared_memory = count_shared_memory(*this);
}

bool MarchShape::needs_last_barrier() const {
  const auto keeps_old_rows = [](const March::Level& level) { return level.crosses > 1; };
  return march.has_barrier_each_step()
             ? plan.depth == 1 && std::ranges::any_of(march.levels, keeps_old_rows)
             : march.has_crosses();
}

Cut cut_columns(const MarchShape& shape, int places) {
  const auto& [x, y, z] = shape.axes;
  // In 2-D all the blocks run at once, so the pass would wait for the two slow columns.
  const bool has_slow_ends = y.extent == 1 && x.columns > 8 && !x.wraps;
  const auto warm_up = static_cast<double>(z.halo + shape.stages + 3);
  Cut best{.rounds = std::numeric_limits<double>::max()};
  for (int length = z.extent; length > 0; length = std::min(length - 1, length * 63 / 64)) {
    const std::int64_t parts = divide_up(z.extent, length);
    const auto even = static_cast<int>(divide_up(z.extent, parts));
    const int edge =
        has_slow_ends ? std::max(((even + z.halo) * 3 / 4) - z.halo, (even + 3) / 4) : even;
    const std::int64_t blocks =
        y.columns *
        ((parts * x.columns) + (edge != even ? 2 * (divide_up(z.extent, edge) - parts) : 0));
    if (const double rounds =
            static_cast<double>(divide_up(blocks * shape.fusion.binding.batch_size(), places)) *
            (even + warm_up);
        rounds < best.rounds) {
      best = {even, edge, blocks, rounds};
    }
  }
  return best;
}

}  // namespace kiln::detail
