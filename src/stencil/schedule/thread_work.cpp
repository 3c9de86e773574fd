#include "stencil/schedule/thread_work.hpp"

#include <algorithm>
#include <bit>

namespace kiln::detail {
namespace {

/// What a thread of a pass keeps and moves in one step, before any weight is applied.
struct Counts {
  explicit Counts(const MarchShape& shape)
      : words{shape.fusion.program.is_double ? 2.0 : 1.0},
        plane{words * shape.cells()},
        packs{static_cast<double>(shape.cells()) / shape.pack},
        steps{shape.is_resident ? 1.0 : shape.warp_depth()},
        queues{static_cast<double>(shape.march.queues.size())},
        point_ops{static_cast<double>(shape.fusion.point_ops.of_plane.size())},
        direct{static_cast<double>(shape.march.reloads)} {
    const March& march = shape.march;
    const auto& [x, y, z] = shape.axes;
    for (const March::Phase& phase : march.phases) {
      for (const March::Use& use : phase.uses) {
        const int other_rows = march.queues[use.queue].rows.both();
        shuffled +=
            words * use.columns.both() *
            ((std::popcount(use.x_ages) * y.cells) + (std::popcount(use.xy_ages) * other_rows));
        row_reads += words * std::popcount(use.y_ages) * other_rows * x.cells;
      }
    }
    for (const March::Queue& queue : march.queues) {
      row_writes += words * queue.rows.both() * x.cells;
      kept += plane * (march.is_running_sum ? z.before + z.after : queue.ages - 1);
    }
    for (const MarchShape::Axis& axis : shape.axes) {
      folded += axis.has_rule ? axis.before + axis.after : 0;
    }
    for (const ir::Value& value : shape.fusion.program.values) {
      routines += value.varies && ir::operation(value.op).cost >= ir::routine_cost ? 1 : 0;
      indices += value.op == ir::Op::index ? 1 : 0;
    }
  }

  double words;  ///< In one value.
  double plane;  ///< The words of the thread's cells of one plane.
  double packs;
  double steps;  ///< The steps whose planes it keeps at once.
  double queues;
  double point_ops;
  double direct;          ///< Reads of memory for each cell.
  double shuffled = 0;    ///< Words that come by shuffles, along x.
  double row_reads = 0;   ///< Words read from the rows of other threads, along y.
  double row_writes = 0;  ///< Words written to shared memory for other threads.
  double kept = 0;        ///< Words that stay in registers for the next round.
  double folded = 0;      ///< The cells beyond the edges to which a rule applies.
  double routines = 0;    ///< Divisions and functions for each cell.
  double indices = 0;
};

double count_registers(const MarchShape& shape, const Counts& counts, const Weights& weights) {
  const double plane = counts.plane;
  const double sides = weights.side_registers + (weights.side_step_registers * counts.steps) +
                       (weights.side_cell_registers * plane * shape.edge_cell_share());
  return (shape.is_resident ? weights.resident_registers : weights.base_registers) +
         (weights.kept_registers * counts.kept * counts.steps) +
         (weights.neighbour_registers * (counts.shuffled + counts.row_reads)) +
         (weights.transit_registers * plane * std::min(shape.channels(), 2)) +
         (weights.channel_registers * plane * shape.channels()) +
         (weights.level_registers * plane * counts.queues) +
         (weights.address_registers * counts.packs) +
         (weights.direct_registers * counts.direct * plane * counts.steps) +
         (shape.has_sides ? sides : 0) + (weights.rule_registers * plane * counts.folded) +
         (counts.routines > 0 ? weights.routine_registers : 0) +
         (weights.tap_registers * counts.point_ops) +
         (2 * counts.steps * static_cast<double>(shape.fusion.program.reductions.size())) +
         (plane * static_cast<double>(shape.fusion.z_invariant.size()));
}

}  // namespace

ThreadWork::ThreadWork(const MarchShape& shape, const Weights& weights) {
  const March& march = shape.march;
  const Counts counts{shape};
  const double rounds = 1.0 / shape.warp_depth();
  const double moved = march.is_running_sum ? 0 : counts.kept / shape.unroll;
  const bool has_handover = shape.has_handover();
  arithmetic =
      march.operations * shape.cells() * (march.is_running_sum ? 1 : weights.operation_slots);
  routines = counts.routines * shape.cells();
  indices = counts.indices * shape.cells();
  barriers = static_cast<double>(std::ranges::count_if(march.phases, &March::Phase::needs_barrier));
  moved_words = counts.plane * shape.channels();
  other_slots =
      (weights.shuffle_slots * counts.shuffled) +
      (weights.shared_slots * (counts.row_reads + counts.row_writes)) +
      (weights.move_slots * moved) + (weights.routine_slots * routines * counts.words) +
      (weights.index_slots * indices) +
      (rounds *
       (weights.round_slots + ((weights.pack_slots + (has_handover ? weights.handover_slots : 0)) *
                               shape.channels() * counts.packs))) +
      (counts.direct * (weights.direct_slots + (weights.direct_pack_slots * counts.packs)));
  exchanges = counts.shuffled + (weights.row_exchanges * (counts.row_reads + counts.row_writes)) +
              ((weights.channel_exchanges + (has_handover ? weights.handover_exchanges : 0)) *
               moved_words * rounds) +
              (weights.direct_exchanges * counts.direct * counts.plane);
  all_edge_slots =
      counts.plane * counts.queues * (weights.edge_slots + (weights.rule_slots * counts.folded));
  side_slots =
      all_edge_slots * shape.edge_cell_share() * (shape.behind > 0 ? weights.restored_share : 1);
  registers = count_registers(shape, counts, weights);
  code_size = (arithmetic + other_slots) * counts.steps * shape.unroll * (shape.has_sides ? 2 : 1);
}

int register_limit(const MarchShape& shape) {
  constexpr int registers_per_scheduler = 16384;
  const int warps = shape.threads() / 32 * shape.plan.tiling.min_blocks;
  return std::min(registers_per_scheduler / (32 * ((warps + 3) / 4)) / 8 * 8, 255);
}

}  // namespace kiln::detail
