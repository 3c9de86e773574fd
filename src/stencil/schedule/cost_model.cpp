#include "stencil/schedule/cost_model.hpp"

#include <algorithm>
#include <cmath>

#include "stencil/schedule/thread_work.hpp"

namespace kiln::detail {
namespace {

constexpr double microsecond = 1e-6;
constexpr int schedulers = 4;  // The warp schedulers of a multiprocessor.
/// Passes of more instructions take long to compile, and are never the fastest.
constexpr double max_pass_code = 12'000;
/// Kernels that take longer than this gain too little from a graph to pay for making it.
constexpr double max_graph_kernel = 20 * microsecond;
/// What the gap between two kernels grows by, on a device that cannot overlap them.
constexpr double serial_gap = 1.15;
/// Hosts differ twofold in the time of a launch, so a kernel that is nearly as short waits on some.
constexpr double launch_power = 4;
/// What a store costs more, for each place at which the box can cut its pack. It is the difference
/// between `ghost` and `wrap` on tiny grids, where it decides the plan. A fit would halve it, as
/// few warps of a larger grid pay it.
constexpr double partial_pack_cycles = 13;

/// The greater of two times that overlap, and a little more as they come near each other.
double soft_max(double first, double second, double power) {
  const double most = std::max(first, second);
  return most * std::pow(1 + std::pow(std::min(first, second) / most, power), 1 / power);
}

double mix(double first, double second, double share) { return first + (share * (second - first)); }

double cells_of(const Box& box) {
  double cells = 1;
  for (std::size_t axis = 0; axis < box.end.size(); ++axis) {
    cells *= static_cast<double>(box.end[axis] - box.begin[axis]);
  }
  return cells;
}

/// The share of arrays of so many bytes that stays in the L2 cache, from 0 to 1.
double share_in_cache(const CostModel& model, double bytes) {
  return 1 / (1 + std::pow(bytes / (model.weights.cache_share * model.hardware.cache_size), 4));
}

/// The time from one kernel to the next, if the device takes `busy` and the host launches each.
double launched(const CostModel& model, double busy, double gap) {
  const double all_gap = gap + (model.hardware.overlaps_launches ? 0 : serial_gap);
  return soft_max(busy + (all_gap * microsecond), model.weights.launch_time * microsecond,
                  launch_power);
}

/// Whether threads at an end of the rows write only some of their cells, which takes slower code.
bool cuts_packs(const Group& group, const Box& box) {
  const std::size_t x = group.layouts.axes[0];
  return box.begin[x] % group.tiling.cells.x != 0 || box.end[x] % group.tiling.cells.x != 0;
}

double sweep_time(const CostModel& model, const Group& group, const Binding& binding) {
  const auto& [hardware, weights] = model;
  const ir::Program& program = group.program;
  double cell_bytes = 0;
  for (const ir::Store& store : program.stores) {
    cell_bytes += static_cast<double>(program.fields[store.field].element.size);
  }
  for (const ir::Value& value : program.values) {
    cell_bytes += value.op == ir::Op::field
                      ? static_cast<double>(program.fields[value.slot].element.size)
                      : 0;
  }
  const Box box = group.region.value_or(binding.box);
  const double cells = cells_of(box) * static_cast<double>(binding.batch_size());
  const double slots = 32 * schedulers * hardware.multiprocessors * hardware.clock;
  const double arithmetic = cells * group.operations *
                            (program.is_double ? hardware.double_cost : 1) /
                            (weights.sweep_slot_share * slots);
  const bool reads_planes =
      !is_marched(group.tiling) && reach_along(program, group.layouts.axes[2]) != std::pair{0, 0};
  const double reads =
      (reads_planes ? std::max(weights.sweep_volume_reads, weights.sweep_plane_reads)
                    : weights.sweep_plane_reads) *
      arithmetic;
  const double rate = mix(weights.sweep_rate, weights.sweep_cached_rate,
                          share_in_cache(model, cells * cell_bytes)) *
                      (group.layouts.width > 1 ? 1 : weights.sweep_unaligned_rate);
  const Dim3 tile = group.tiling.cells;
  const bool has_rule = std::ranges::any_of(
      program.rules, [](const ir::Rule& rule) { return std::ranges::any_of(rule, ir::folds); });
  const auto words =
      static_cast<double>((program.is_double ? 2 : 1) *
                          std::ranges::count_if(program.values, [](const ir::Value& value) {
                            return value.op == ir::Op::field || value.op == ir::Op::read;
                          }));
  const double thread_cycles =
      (weights.sweep_thread_cycles * group.operations) +
      (words * (weights.sweep_read_cycles + (has_rule ? weights.sweep_rule_cycles : 0))) +
      (cuts_packs(group, box)
           ? partial_pack_cycles * (tile.x - 1) * static_cast<double>(program.stores.size())
           : 0);
  const double latency =
      thread_cycles * tile.x * tile.y * (is_marched(group.tiling) ? 1 : tile.z) / hardware.clock;
  return std::max((cells * cell_bytes / (rate * hardware.bandwidth)) + reads, arithmetic) + latency;
}

/// The bytes of each cell that a pass reads, and those that it writes.
std::pair<double, double> bytes_of_cell(const Fusion& fusion) {
  const auto size_of = [&](std::size_t slot) {
    return static_cast<double>(fusion.program.fields[slot].element.size);
  };
  double read = 0;
  double written = 0;
  for (const std::size_t slot : fusion.reloaded) {
    const ir::Field& field = fusion.program.fields[slot];
    read += size_of(slot) * std::max(field.components, 1) * (field.is_complex ? 2 : 1);
  }
  for (const ir::Id input : fusion.inputs) {
    read += size_of(fusion.program[input].slot);
  }
  for (const ir::Store& store : std::span{fusion.program.stores}.first(fusion.outputs)) {
    written += size_of(store.field);
  }
  return {read, written};
}

/// The share of the blocks that are at the sides of x or y.
double share_at_sides(const MarchShape& shape) {
  const auto inner = [](const MarchShape::Axis& axis) {
    const bool has_ends = axis.extent > 1 && !axis.wraps;
    return has_ends ? std::max(1 - (2.0 / axis.columns), 0.0) : 1.0;
  };
  return 1 - (inner(shape.axes[0]) * inner(shape.axes[1]));
}

int blocks_at_once(const Hardware& hardware, const MarchShape& shape, int registers) {
  const int warps = shape.threads() / 32;
  const int warps_per_scheduler = 512 / ((registers + 7) / 8 * 8);
  return std::min(
      {schedulers * warps_per_scheduler / warps, 64 / warps, 32,
       static_cast<int>((hardware.shared_memory + 1024) / (shape.shared_memory + 1024))});
}

/// One launch of a pass, as the busiest multiprocessor sees it.
class PassCost {
 public:
  /// `spilled` counts words, and `at_once` blocks.
  PassCost(const CostModel& model, const MarchShape& shape, const ThreadWork& work, double spilled,
           int at_once)
      : model_{model},
        shape_{shape},
        work_{work},
        spilled_{spilled * spilled / (spilled + weights_.free_spills)},
        at_once_{at_once} {}

  double seconds() const {
    const auto& [x, y, z] = shape_.axes;
    const auto [read_bytes, written_bytes] = bytes_of_cell(shape_.fusion);
    const double cells = grids_ * x.extent * y.extent * z.extent;
    const double read =
        all_blocks_ * x.threads * y.threads * shape_.cells() * (split_.length + z.halo);
    const double footprint = cells * (read_bytes + written_bytes);
    const double cached = share_in_cache(model_, footprint);
    const double rate =
        mix(shape_.fusion.program.rank == 3 ? weights_.volume_rate : weights_.plane_rate,
            weights_.cached_rate, cached) *
        (shape_.pack > 1 ? 1 : weights_.unaligned_rate) *
        (x.threads < 32 ? weights_.narrow_rate : 1);
    const double memory = (footprint + (weights_.halo_bytes * (read - cells) * read_bytes)) /
                          (rate * model_.hardware.bandwidth);
    const double cycles = shape_.is_resident
                              ? resident_cycles()
                              : marching_cycles() * mix(1, weights_.cached_share, cached);
    return launched(model_,
                    soft_max(cycles / model_.hardware.clock, memory, weights_.overlap_power),
                    weights_.pass_gap);
  }

 private:
  /// The issue slots of one step of one warp, with `more` beside its usual ones.
  double slots(double more) const {
    const double others = work_.other_slots + more;
    const double cost = shape_.fusion.program.is_double ? model_.hardware.double_cost : 1;
    return std::max((work_.arithmetic * cost) + (weights_.double_overlap * others),
                    work_.arithmetic + others);
  }

  /// A resident pass waits for its slowest blocks, however few, and no block computes while it
  /// moves its tile.
  double resident_cycles() const {
    const double warps = blocks_ * shape_.threads() / 32;
    const bool has_sides = share_at_sides(shape_) > 0;
    const bool has_rule = shape_.axes[0].has_rule || shape_.axes[1].has_rule;
    const double issue = slots((has_sides ? weights_.tile_edge_share * work_.side_slots
                                          : weights_.tile_index_slots * work_.indices) +
                               (has_rule ? weights_.tile_rule_share * work_.all_edge_slots : 0) +
                               (weights_.tile_spill_slots * spilled_));
    const double barrier =
        weights_.tile_barrier_cycles + (weights_.tile_meeting_cycles * shape_.threads() / 32);
    const double wait = (barrier * work_.barriers) + (weights_.tile_index_cycles * work_.indices) +
                        (weights_.tile_stall_cycles * issue) +
                        (weights_.routine_cycles * work_.routines) +
                        (weights_.tile_tap_cycles * point_ops_);
    const double step = (warps * std::hypot(weights_.tile_slot_cycles * issue,
                                            weights_.tile_exchange_cycles * work_.exchanges)) +
                        (waves_ * wait);
    const double move =
        (has_sides ? 0 : weights_.tile_wrap_cycles) +
        (work_.moved_words *
         (weights_.tile_move_cycles + (shape_.has_handover() ? weights_.tile_handover_cycles : 0)));
    return (warps * move) + (waves_ * weights_.tile_wave_cycles) + (shape_.plan.depth * step);
  }

  /// The cycles of one step at one plane, for all the blocks that run at once.
  double step_cycles(double edge_slots) const {
    const double warps = std::min<double>(at_once_, blocks_) * shape_.threads() / 32;
    const double rounds = 1.0 / shape_.warp_depth();
    const double issue = slots(edge_slots + (weights_.spill_slots * spilled_ * rounds));
    const double exchanges = work_.exchanges + (weights_.spill_exchanges * spilled_ * rounds);
    const double throughput =
        std::hypot(weights_.slot_cycles * issue * std::ceil(warps / schedulers),
                   weights_.exchange_cycles * exchanges * warps);
    const double misses = std::clamp((work_.code_size / weights_.cached_code) - 1, 0.0, 0.5);
    const bool synchronizes = shape_.pipeline_warps > 1 || shape_.needs_last_barrier();
    const double synchronizations = work_.barriers + (synchronizes ? rounds : 0);
    const double wait = (weights_.barrier_cycles * work_.barriers) +
                        (weights_.meeting_cycles * synchronizations * shape_.threads() / 32) +
                        (weights_.phase_cycles * static_cast<double>(shape_.march.phases.size())) +
                        (weights_.round_cycles * rounds) + (weights_.stall_cycles * issue) +
                        (weights_.routine_cycles * work_.routines) +
                        (shape_.march.reloads > 0 ? weights_.direct_cycles : 0);
    return ((throughput * (1 + (weights_.code_miss_share * misses))) + wait) *
           (1 + (weights_.pipeline_share * (shape_.pipeline_warps - 1)));
  }

  double marching_cycles() const {
    const double sides = share_at_sides(shape_);
    const bool waits_for_sides = sides > 0 && waves_ == 1 && split_.edge_length == split_.length;
    const double edge_share = waits_for_sides ? mix(sides, 1, weights_.side_wait) : sides;
    const double idle = waves_ > 1 ? 1 - (blocks_ / (waves_ * at_once_)) : 0;
    // The planes at the ends of z, and those near points, go through the code for all edges.
    const MarchShape::Axis& z = shape_.axes[2];
    const double slow_planes = z.halo * ((z.extent > 1 && !z.wraps ? weights_.end_planes : 0) +
                                         (point_ops_ > 0 ? weights_.tap_planes : 0));
    const double planes = split_.rounds * (1 - (weights_.tail_share * idle));
    return (waves_ * weights_.start_cycles) +
           (shape_.warp_depth() * ((planes * step_cycles(edge_share * work_.side_slots)) +
                                   (slow_planes * step_cycles(2 * work_.all_edge_slots))));
  }

  const CostModel& model_;
  const Weights& weights_ = model_.weights;
  const MarchShape& shape_;
  const ThreadWork& work_;
  double spilled_;
  int at_once_;
  ColumnSplit split_ = split_columns(shape_, at_once_* model_.hardware.multiprocessors);
  double grids_ = static_cast<double>(shape_.fusion.binding.batch_size());
  double all_blocks_ = static_cast<double>(split_.blocks) * grids_;
  double blocks_ = std::ceil(all_blocks_ / model_.hardware.multiprocessors);
  double waves_ = std::ceil(blocks_ / at_once_);
  double point_ops_ = static_cast<double>(shape_.fusion.point_ops.of_plane.size());
};

}  // namespace

std::optional<double> CostModel::by_groups(const Schedule& schedule, const Binding& binding,
                                           double march_penalty) const {
  double total = 0;
  for (const Group& group : schedule.groups) {
    const std::optional<double> time =
        group.march ? by_passes({*group.march, schedule.plan})
                    : launched(*this, group.is_at_points ? 0 : sweep_time(*this, group, binding),
                               weights.sweep_gap);
    if (!time) {
      return std::nullopt;
    }
    total += *time * (group.march ? march_penalty : 1);
  }
  return total;
}

std::optional<double> CostModel::by_graph(const Schedule& schedule, const Binding& binding) const {
  const double cells = cells_of(binding.box) * static_cast<double>(binding.batch_size());
  const double fill = cells / (cells + (weights.sweep_fill_cells * hardware.multiprocessors));
  const double gap = weights.node_gap + (fill * weights.node_fill_time);
  double total = 0;
  for (const Group& group : schedule.groups) {
    total += group.is_at_points ? weights.point_time * microsecond
                                : sweep_time(*this, group, binding) + (gap * microsecond);
  }
  return total < max_graph_kernel * static_cast<double>(schedule.groups.size())
             ? std::optional{total}
             : std::nullopt;
}

std::optional<double> CostModel::by_passes(const MarchShape& shape,
                                           const std::optional<Resources>& resources) const {
  if (!shape.why_not.empty()) {
    return std::nullopt;
  }
  const ThreadWork work{shape, weights};
  const int limit = register_limit(shape);
  const int registers =
      resources ? resources->registers : std::min(static_cast<int>(work.registers), limit);
  const double spilled = resources ? static_cast<double>(resources->local_memory) / 4
                                   : std::max(work.registers - limit, 0.0);
  const int at_once = blocks_at_once(hardware, shape, registers);
  if (at_once < 1 || (!resources && (spilled > limit / 4.0 || work.code_size > max_pass_code))) {
    return std::nullopt;
  }
  return PassCost{*this, shape, work, spilled, at_once}.seconds() / shape.plan.depth;
}

}  // namespace kiln::detail
