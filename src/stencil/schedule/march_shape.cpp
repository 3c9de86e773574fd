#include <algorithm>
#include <bit>
#include <utility>

#include "stencil/schedule/fusion.hpp"
#include "stencil/schedule/tiling.hpp"

namespace kiln::detail {
namespace {

using Axis = MarchShape::Axis;

constexpr int max_depth = 64;

/// About as many instructions as a multiprocessor's instruction cache holds.
constexpr double max_unrolled_code = 2000;
/// The most shared memory for the prefetcher's planes, before it fetches fewer ahead.
constexpr int max_planes_bytes = 176 << 10;
/// The factor by which a column at a side takes longer than the rest, and what is added to that if
/// it tests all its cells. A boundary rule doubles the addition.
constexpr double side_slowness = 1.04;
constexpr double edge_cell_slowness = 0.3;

int round_up(int count, int unit) { return (count + unit - 1) / unit * unit; }

std::string why_not_for_tiling(const MarchShape& shape) {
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
           "pipelined warps that divides its depth";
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

  const auto begin = static_cast<int>(fusion.binding.box.begin[own]);
  const int beyond = axis.extent - static_cast<int>(fusion.binding.box.end[own]);
  if (!axis.wraps || begin > 0 || beyond > 0) {
    const auto [before, after] = reach_along(fusion.program, own);
    axis.edges = {std::max(begin, before), std::max(beyond, after)};
    axis.edge_cells = axis.wraps || axis.columns == 1
                          ? Reach{axis.cells, axis.cells}
                          : Reach{std::min(axis.edges->before, axis.cells),
                                  std::min(axis.edges->after, axis.cells)};
  }
  return axis;
}

int bytes_of_planes(const MarchShape& shape) {
  const auto& [x, y, z] = shape.axes;
  const int word = shape.fusion.program.is_double ? 8 : 4;
  const int pitch = (x.cells * word) + (x.cells * word % 32 == 0 ? 16 : 0);
  return (shape.behind + 1 + shape.ahead + (shape.has_handover() ? 2 * shape.pipeline_warps : 0)) *
         shape.buffered_channels() * y.cells * x.threads * y.threads * pitch;
}

std::size_t count_shared_memory(const MarchShape& shape) {
  const ir::Program& program = shape.fusion.program;
  const auto& [x, y, z] = shape.axes;
  auto bytes = static_cast<std::size_t>(bytes_of_planes(shape));
  for (const March::Queue& queue : shape.march.queues) {
    const std::size_t word =
        program[queue.value].type != ir::ValueType::real || program.is_double ? 8 : 4;
    const int slots = static_cast<int>(std::bit_width(queue.shared_ages));
    const int buffers = slots <= 1 ? 2 * slots : shape.plan.depth * slots;
    bytes += 16 + (word * static_cast<std::size_t>(buffers * std::min(queue.rows.both(), y.cells) *
                                                   x.cells * shape.threads()));
  }
  return bytes;
}

/// The rounds to unroll. Unrolling by the length of a queue turns its moves from register to
/// register into renamings.
int choose_unroll(const MarchShape& shape) {
  const March& march = shape.march;
  if (shape.is_resident || march.is_running_sum) {
    return shape.is_resident ? 1 : 2;
  }
  int ages = 1;
  std::ranges::for_each(march.queues,
                        [&](const March::Queue& queue) { ages = std::max(ages, queue.ages); });
  if (march.phases.size() == 1) {
    return std::min(ages, 5);
  }
  const double code = march.operations * shape.cells() * shape.warp_depth();
  return std::clamp(static_cast<int>(max_unrolled_code / code), 1, std::min(ages, 3));
}

}  // namespace

MarchShape::MarchShape(const Fusion& of, const LoopPlan& loop_plan, const MarchSetting& setting)
    : fusion{of},
      plan{loop_plan},
      is_resident{plan.method == LoopMethod::resident || of.program.rank == 1},
      march{is_resident            ? of.resident
            : setting.is_for_costs ? of.marching_for_costs
                                   : of.marching} {
  why_not = fusion.why_not.empty() ? why_not_for_tiling(*this) : fusion.why_not;
  if (!why_not.empty()) {
    return;
  }
  if (!is_resident && fusion.program.rank == 2) {
    pipeline_warps = static_cast<int>(plan.tiling.threads.y);
  }
  if (pipeline_warps > 1 && fusion.buffered_outputs < fusion.outputs) {
    why_not = "a pipeline takes a state of the type of the arithmetic, with its components apart";
  }
  pack =
      plan.tiling.cells.x % fusion.layouts.width == 0 ? static_cast<int>(fusion.layouts.width) : 1;
  for (std::size_t place = 0; place < 3; ++place) {
    axes[place] = measure_axis(*this, place);
    if (const Axis& axis = axes[place]; place < 2 && axis.halo >= axis.cells * axis.threads) {
      why_not = fmt::format("its halo of {} cells along {} leaves a block none of its own",
                            axis.halo, "xy"[place]);
    }
  }
  // Many channels keep enough reads in flight with fewer planes of each.
  ahead = channels() > 3 ? 2 : fusion.program.rank == 2 ? 4 : 3;
  ahead = channels() > 3 && bytes_of_planes(*this) > max_planes_bytes ? 1 : ahead;
  ahead = is_resident ? 0 : fusion.buffered_inputs == 0 ? 1 : ahead;
  unroll = choose_unroll(*this);
  has_sides = !axes[0].wraps || (axes[1].extent > 1 && !axes[1].wraps);
  const bool has_rim = !std::ranges::equal(fusion.binding.box.end, fusion.binding.grid) ||
                       std::ranges::max(fusion.binding.box.begin) > 0;
  if (march.is_running_sum && fusion.program.is_double && axes[1].extent > 1 && has_sides &&
      has_rim && fusion.buffered_inputs == 1 && !is_resident) {
    behind = plan.depth * axes[2].after;
    behind = count_shared_memory(*this) <= setting.shared_memory ? behind : 0;
  }
  shared_memory = count_shared_memory(*this);
}

double MarchShape::edge_cell_share() const {
  const auto safe = [](const Axis& axis) {
    return std::max(axis.cells - axis.edge_cells.both(), 0);
  };
  return 1 - (static_cast<double>(safe(axes[0])) * safe(axes[1]) / cells());
}

bool MarchShape::needs_last_barrier() const {
  const auto keeps_old_rows = [](const March::Queue& queue) { return queue.shared_ages > 1; };
  return march.has_barrier_each_step()
             ? plan.depth == 1 && std::ranges::any_of(march.queues, keeps_old_rows)
             : march.shares_rows();
}

ColumnSplit split_columns(const MarchShape& shape, int concurrent_blocks) {
  const auto& [x, y, z] = shape.axes;
  // In 2-D all the blocks run at once, so the pass would wait for the two slow columns.
  const bool has_slow_ends = y.extent == 1 && x.columns > 8 && !x.wraps;
  const double slowness =
      !has_slow_ends
          ? 1
          : side_slowness + ((x.has_rule ? 2 : 1) * edge_cell_slowness * shape.edge_cell_share());
  const std::int64_t grids = std::max<std::int64_t>(shape.fusion.binding.batch_size(), 1);
  const auto warm_up = static_cast<double>(z.halo + shape.pipeline_warps + 3);
  ColumnSplit best{.rounds = std::numeric_limits<double>::max()};
  for (int length = z.extent; length > 0; length = std::min(length - 1, length * 63 / 64)) {
    const std::int64_t parts = divide_up(z.extent, length);
    const auto even = static_cast<int>(divide_up(z.extent, parts));
    const std::int64_t even_blocks = parts * x.columns * y.columns;
    const std::int64_t waves = divide_up(even_blocks * grids, concurrent_blocks);
    // What is left of the last wave goes to the slow columns as more blocks, until they keep up.
    const std::int64_t spare = ((waves * concurrent_blocks / grids) - even_blocks) / 2;
    const auto keeps_up = static_cast<std::int64_t>(((even + warm_up) / slowness) - warm_up);
    const std::int64_t edge_parts = std::min(
        parts + spare, divide_up(z.extent, std::max<std::int64_t>(keeps_up, (even + 3) / 4)));
    const auto edge = has_slow_ends ? static_cast<int>(divide_up(z.extent, edge_parts)) : even;
    const double rounds =
        static_cast<double>(waves) * std::max(even + warm_up, (edge + warm_up) * slowness);
    if (rounds < best.rounds) {
      best = {even, edge, even_blocks + (2 * (divide_up(z.extent, edge) - parts)), rounds};
    }
  }
  return best;
}

}  // namespace kiln::detail
