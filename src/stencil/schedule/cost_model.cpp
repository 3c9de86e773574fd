#include "stencil/schedule/cost_model.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <mutex>

#include "support/immortal.hpp"
#include "toolkit/driver.hpp"

// The weights in this file are fitted to timings of some 3,500 plans for 70 problems on an H200.
// The benchmark's groups `time_loop/*` show how near the model's choice comes to the tuner's.

namespace kiln::detail {
namespace {

constexpr double launch_time = 4e-6;
constexpr double node_time = 1.8e-6;
constexpr int registers_per_scheduler = 16384;

// The numbers of `CUdevice_attribute`.
constexpr int clock_rate = 13;
constexpr int memory_clock_rate = 36;
constexpr int memory_bus_width = 37;
constexpr int l2_cache_size = 38;
constexpr int single_to_double_ratio = 87;
constexpr int max_shared_memory = 97;

/// In Hz. It is kept, since the driver takes half a millisecond to tell.
double clock_of(Device device, int attribute) {
  struct Known {
    std::mutex mutex;
    std::map<std::pair<int, int>, double> clocks;
  };
  auto& [mutex, clocks] = immortal<Known>();
  const std::scoped_lock lock{mutex};
  double& clock = clocks[{device.id(), attribute}];
  if (clock == 0) {
    clock = 1e3 * std::max(device.attribute(attribute), 100'000);
  }
  return clock;
}

/// The greater of two times that overlap, and a little more as they come near each other.
double soft_max(double first, double second, double sharpness) {
  return std::pow(std::pow(first, sharpness) + std::pow(second, sharpness), 1 / sharpness);
}

double cells_of(const Box& box) {
  double cells = 1;
  for (std::size_t axis = 0; axis < box.end.size(); ++axis) {
    cells *= static_cast<double>(box.end[axis] - box.begin[axis]);
  }
  return cells;
}

double fixed_bytes(const Fusion& fusion) {
  double bytes = 0;
  for (const std::size_t slot : fusion.fixed) {
    const ir::Field& field = fusion.program.fields[slot];
    bytes += static_cast<double>(field.element.size) * std::max(field.components, 1) *
             (field.is_complex ? 2 : 1);
  }
  return bytes;
}

/// Of each cell of some of a march's inputs or stores.
double bytes_of(const Fusion& fusion, const auto& channels, const auto& field_of) {
  double bytes = 0;
  for (const auto& channel : channels) {
    bytes += static_cast<double>(fusion.program.fields[field_of(channel)].element.size);
  }
  return bytes;
}

/// What one thread does in one step at one plane, in instructions.
struct Effort {
  explicit Effort(const MarchShape& shape) : arithmetic{shape.march.operations * shape.cells()} {
    const March& march = shape.march;
    const auto& [x, y, z] = shape.axes;
    const double words = shape.fusion.program.is_double ? 2 : 1;
    const double plane = words * shape.cells();
    const int steps = shape.is_resident ? 1 : shape.stage_depth();
    for (const March::Phase& phase : march.phases) {
      for (const March::Use& use : phase.uses) {
        const int other_rows = march.levels[use.level].rows.both();
        const int rows =
            (std::popcount(use.sides) * y.cells) + (std::popcount(use.corners) * other_rows);
        const int shuffles = rows * use.columns.both();
        const int crossing = std::popcount(use.crosses) * other_rows * x.cells;
        exchanges += words * (shuffles + crossing);
        others += words * (shuffles + (crossing / 4.0));
        registers += 0.22 * words * (crossing + shuffles);
      }
    }
    for (const March::Level& level : march.levels) {
      const int written = level.rows.both() * x.cells;
      const int planes = march.is_running_sum ? z.before + z.after : level.ages - 1;
      exchanges += words * written;
      others +=
          (words * written / 4) + (march.is_running_sum ? 0 : planes * plane / (2 * shape.unroll));
      registers += 1.2 * plane * steps * planes;
    }
    state = plane * shape.channels();
    exchanges += 8.4 * state / shape.stage_depth();
    others += 6.8 * shape.channels() * shape.cells() / shape.pack / shape.stage_depth();
    // Only a few channels are on their way in or out at once.
    registers += (2.2 * plane * std::min(shape.channels(), 2)) + (0.6 * state);
    const auto fixed = static_cast<double>(march.fixed_reads);
    exchanges += 2.7 * fixed * plane;
    others += (16.0 / shape.stage_depth()) + (fixed * (19.0 + (2.2 * shape.cells() / shape.pack)));
    registers += 47.0 + (2.3 * shape.cells() / shape.pack) + (1.7 * fixed * plane * steps);
    registers += shape.has_sides ? 3.3 + (0.76 * plane) + (2.2 * steps) : 0;
    registers += 2.0 * steps * static_cast<double>(shape.fusion.program.reductions.size());
    registers += plane * static_cast<double>(shape.fusion.held.size());
    at_edges = shape.cells() * static_cast<double>(march.levels.size()) * words *
               (0.98 + (1.7 * folded_reach(shape)));
    code = (arithmetic + others) * steps * shape.unroll * (shape.has_sides ? 2 : 1);
  }

  static int folded_reach(const MarchShape& shape) {
    int reach = 0;
    for (const MarchShape::Axis& axis : shape.axes) {
      reach += axis.has_rule ? axis.before + axis.after : 0;
    }
    return reach;
  }

  double arithmetic;
  double exchanges = 0;  ///< Words through the path that shuffles, shared memory and L1 share.
  double others = 0;
  double state = 0;     ///< In words.
  double at_edges = 0;  ///< What boundary rules add.
  double registers = 0;
  double code = 0;  ///< The size of the loops that run at once.
};

/// The share of the blocks that are at the sides of x or y.
double share_at_sides(const MarchShape& shape) {
  const auto inner = [](const MarchShape::Axis& axis) {
    const bool has_ends = axis.extent > 1 && !axis.wraps;
    return has_ends ? std::max(1 - (2.0 / axis.columns), 0.0) : 1.0;
  };
  return 1 - (inner(shape.axes[0]) * inner(shape.axes[1]));
}

/// The share of its usual time that a marching 2-D pass takes on arrays that stay in the L2 cache.
double share_in_cache(const MarchShape& shape) {
  const bool is_narrow = shape.axes[0].cells == shape.pack;
  const double edges = share_at_sides(shape) > 0 ? 1.15 : is_narrow ? 1.16 : 1;
  return 0.65 * std::pow(shape.stages, 0.14) * edges * (1 + (0.15 / shape.stage_depth()));
}

/// What a pass asks of the busiest multiprocessor.
struct Load {
  const MarchShape& shape;
  Effort effort;
  double arithmetic_cost;  ///< In issue slots.
  double spilled;          ///< Registers.
  int at_once;             ///< Blocks.
  double blocks;

  double issue_slots(double edge_share, double spill_cost) const {
    const double others = effort.others + (edge_share * effort.at_edges) + (spill_cost * spilled);
    return std::max((effort.arithmetic * arithmetic_cost) + (0.17 * others),
                    effort.arithmetic + others);
  }

  /// It waits for its slowest blocks, however few, and none computes while it moves its tile.
  double resident_cycles() const {
    const double warps = blocks * shape.threads() / 32;
    const bool has_sides = share_at_sides(shape) > 0;
    const double issue = issue_slots(has_sides ? 0.65 : 0, 0.6);
    const double step = (1.47 * warps * std::hypot(issue / 4, 0.32 * effort.exchanges)) +
                        (34 * std::ceil(blocks / at_once));
    const bool changes_hands = shape.axes[0].cells != shape.pack;
    const double wrapping = has_sides ? 0 : 38;  // Indices take divisions.
    return (warps * (wrapping + (effort.state * (changes_hands ? 23.7 : 8.3)))) +
           (shape.plan.depth * step);
  }

  double marching_cycles(double planes) const {
    const double busy = std::min<double>(at_once, blocks) * shape.threads() / 32;
    const auto step = [&](double edge_share) {
      const double issue = issue_slots(edge_share, 2.4 / shape.stage_depth());
      const double throughput =
          std::hypot(issue * std::ceil(busy / 4), 0.31 * effort.exchanges * busy);
      const double wait = shape.march.has_barrier_each_step() ? 150.0 : 120.0 / shape.stage_depth();
      const double cache_misses = 1 + (1.3 * std::clamp(effort.code / 2100.0 - 1, 0.0, 0.5));
      return (throughput * cache_misses) + wait + (0.56 * issue);
    };
    // The blocks at the ends of z take their first or last planes through the code for all edges.
    const MarchShape::Axis& z = shape.axes[2];
    const double slow_planes = z.extent > 1 && !z.wraps ? z.halo : 0;
    return shape.stage_depth() *
           ((planes * step(share_at_sides(shape))) + (0.23 * slow_planes * step(2.0)));
  }
};

}  // namespace

// An older driver cannot capture a dependent launch in a graph.
bool overlaps_launches(Device device) {
  return device.compute_capability() >= 90 && driver().version >= CudaVersion{12, 3};
}

CostModel::CostModel(Device device)
    : multiprocessors_{device.multiprocessor_count()},
      clock_{clock_of(device, clock_rate)},
      bandwidth_{0.88 * 2 * clock_of(device, memory_clock_rate) *
                 std::max(device.attribute(memory_bus_width), 64) / 8},
      cache_size_{static_cast<double>(device.attribute(l2_cache_size))},
      double_cost_{static_cast<double>(std::max(device.attribute(single_to_double_ratio), 2))},
      pass_gap_{overlaps_launches(device) ? 1.35e-6 : 2.5e-6},
      shared_memory_{static_cast<std::size_t>(device.attribute(max_shared_memory))} {}

double CostModel::sweep_time(const Group& group, const Binding& binding) const {
  if (group.is_at_points) {
    return 0;  // Unless they are very many, it takes as long as its launch.
  }
  const ir::Program& program = group.program;
  double bytes = 0;
  for (const ir::Store& store : program.stores) {
    bytes += static_cast<double>(program.fields[store.field].element.size);
  }
  for (const ir::Value& value : program.values) {
    bytes += value.op == ir::Op::field
                 ? static_cast<double>(program.fields[value.slot].element.size)
                 : 0;
  }
  const double cells =
      cells_of(group.region.value_or(binding.box)) * static_cast<double>(binding.batch_size());
  const double arithmetic = cells * group.operations * (program.is_double ? double_cost_ : 1) /
                            (128 * 0.7 * multiprocessors_ * clock_);
  // Each term is a read too, and in 3-D fewer of those hit the nearest cache.
  const bool reads_planes = reach_along(program, group.layouts.axes[2]) != std::pair{0, 0};
  const double reads = (reads_planes ? 0.55 : 0.2) * arithmetic;
  // So short a kernel spends much of its time on filling and emptying the device.
  const double share = cells * bytes < cache_size_ / 2 ? 0.43 : 1;
  return std::max((1.04 * cells * bytes / bandwidth_ / share) + reads, arithmetic);
}

std::optional<double> CostModel::by_groups(const Schedule& schedule, const Binding& binding) const {
  double total = 0;
  for (const Group& group : schedule.groups) {
    const std::optional<double> time =
        group.march ? by_passes({*group.march, schedule.plan})
                    : std::max(sweep_time(group, binding) + 2e-6, launch_time);
    if (!time) {
      return std::nullopt;
    }
    total += *time;
  }
  return total;
}

std::optional<double> CostModel::by_graph(const Schedule& schedule, const Binding& binding) const {
  double total = 0;
  for (const Group& group : schedule.groups) {
    total += sweep_time(group, binding) / static_cast<double>(schedule.groups.size());
  }
  return total < 20e-6
             ? std::optional{(total + node_time) * static_cast<double>(schedule.groups.size())}
             : std::nullopt;
}

int CostModel::blocks_at_once(const MarchShape& shape, int registers) const {
  const int warps = shape.threads() / 32;
  const int warps_per_scheduler = registers_per_scheduler / (32 * ((registers + 7) / 8 * 8));
  return std::min({4 * warps_per_scheduler / warps, 64 / warps, 32,
                   static_cast<int>((shared_memory_ + 1024) / (shape.shared_memory + 1024))});
}

std::optional<double> CostModel::by_passes(const MarchShape& shape) const {
  if (!shape.obstacle.empty()) {
    return std::nullopt;
  }
  const Fusion& fusion = shape.fusion;
  const auto& [x, y, z] = shape.axes;
  const Effort effort{shape};
  const int warps = shape.threads() / 32;
  const int room = std::min(registers_per_scheduler / (32 * ((warps + 3) / 4)) / 8 * 8, 255);
  const int blocks = blocks_at_once(shape, std::min(static_cast<int>(effort.registers), room));
  const double spilled = std::max(effort.registers - room, 0.0);
  if (spilled > room / 4.0 || blocks < 1 || effort.code > 12'000) {
    return std::nullopt;
  }

  const Cut cut = cut_columns(shape, blocks * multiprocessors_);
  const auto all_blocks = static_cast<double>(cut.blocks * fusion.binding.batch_size());
  const Load load{shape,   effort, fusion.program.is_double ? double_cost_ : 1,
                  spilled, blocks, std::ceil(all_blocks / multiprocessors_)};

  const double read_bytes =
      fixed_bytes(fusion) +
      bytes_of(fusion, fusion.inputs, [&](ir::Id input) { return fusion.program[input].slot; });
  const double written_bytes =
      bytes_of(fusion, std::span{fusion.program.stores}.first(fusion.outputs),
               std::mem_fn(&ir::Store::field));
  const double cells =
      static_cast<double>(fusion.binding.batch_size()) * x.extent * y.extent * z.extent;
  const double read = all_blocks * x.threads * y.threads * shape.cells() * (cut.length + z.halo);
  const double footprint = cells * (read_bytes + written_bytes);
  const double memory = (footprint + (1.7 * (read - cells) * read_bytes)) / bandwidth_;
  const bool is_cached = fusion.program.rank == 2 && footprint < cache_size_ / 2;
  const double cycles = shape.is_resident ? load.resident_cycles()
                                          : load.marching_cycles(cut.rounds) *
                                                (is_cached ? share_in_cache(shape) : 1);
  return soft_max(soft_max(cycles / clock_, memory, 3) + pass_gap_, launch_time, 4) /
         shape.plan.depth;
}

}  // namespace kiln::detail
