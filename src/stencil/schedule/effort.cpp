#include "stencil/schedule/effort.hpp"

#include <algorithm>
#include <bit>

namespace kiln::detail {
namespace {

/// What a thread of a pass has and moves in one step, whatever that costs.
struct Counts {
  explicit Counts(const MarchShape& shape)
      : words{shape.fusion.program.is_double ? 2.0 : 1.0},
        plane{words * shape.cells()},
        packs{static_cast<double>(shape.cells()) / shape.pack},
        steps{shape.is_resident ? 1.0 : shape.stage_depth()},
        levels{static_cast<double>(shape.march.levels.size())},
        taps{static_cast<double>(shape.fusion.taps.of_plane.size())},
        direct{static_cast<double>(shape.march.fixed_reads)} {
    const March& march = shape.march;
    const auto& [x, y, z] = shape.axes;
    for (const March::Phase& phase : march.phases) {
      for (const March::Use& use : phase.uses) {
        const int other_rows = march.levels[use.level].rows.both();
        shuffled +=
            words * use.columns.both() *
            ((std::popcount(use.sides) * y.cells) + (std::popcount(use.corners) * other_rows));
        crossing += words * std::popcount(use.crosses) * other_rows * x.cells;
      }
    }
    for (const March::Level& level : march.levels) {
      offered += words * level.rows.both() * x.cells;
      kept += plane * (march.is_running_sum ? z.before + z.after : level.ages - 1);
    }
    for (const MarchShape::Axis& axis : shape.axes) {
      folded += axis.has_rule ? axis.before + axis.after : 0;
    }
    for (const ir::Value& value : shape.fusion.program.values) {
      routines += value.varies && ir::operation(value.op).cost >= ir::routine_cost ? 1 : 0;
      indices += value.op == ir::Op::index ? 1 : 0;
    }
  }

  double words;  ///< Of a value.
  double plane;  ///< The words of its cells.
  double packs;
  double steps;  ///< Whose planes it keeps at once.
  double levels;
  double taps;
  double direct;        ///< Reads of memory for each cell.
  double shuffled = 0;  ///< Words that come along x,
  double crossing = 0;  ///< that come along y,
  double offered = 0;   ///< that go along y,
  double kept = 0;      ///< and that stay for the next round.
  double folded = 0;    ///< The cells beyond the edges to which a rule applies.
  double routines = 0;  ///< These two for each cell.
  double indices = 0;
};

double count_registers(const MarchShape& shape, const Counts& counts, const Weights& weights) {
  const double plane = counts.plane;
  const double sides = weights.side_registers + (weights.side_step_registers * counts.steps) +
                       (weights.side_cell_registers * plane * shape.rim_share());
  return (shape.is_resident ? weights.resident_registers : weights.base_registers) +
         (weights.kept_registers * counts.kept * counts.steps) +
         (weights.neighbour_registers * (counts.shuffled + counts.crossing)) +
         (weights.transit_registers * plane * std::min(shape.channels(), 2)) +
         (weights.channel_registers * plane * shape.channels()) +
         (weights.level_registers * plane * counts.levels) +
         (weights.address_registers * counts.packs) +
         (weights.direct_registers * counts.direct * plane * counts.steps) +
         (shape.has_sides ? sides : 0) + (weights.rule_registers * plane * counts.folded) +
         (counts.routines > 0 ? weights.routine_registers : 0) +
         (weights.tap_registers * counts.taps) +
         (2 * counts.steps * static_cast<double>(shape.fusion.program.reductions.size())) +
         (plane * static_cast<double>(shape.fusion.held.size()));
}

}  // namespace

Effort::Effort(const MarchShape& shape, const Weights& weights) {
  const March& march = shape.march;
  const Counts counts{shape};
  const double rounds = 1.0 / shape.stage_depth();
  const double moved = march.is_running_sum ? 0 : counts.kept / shape.unroll;
  const bool changes_hands = shape.axes[0].cells != shape.pack || shape.stages > 1;
  arithmetic =
      march.operations * shape.cells() * (march.is_running_sum ? 1 : weights.operation_slots);
  routines = counts.routines * shape.cells();
  indices = counts.indices * shape.cells();
  barriers = static_cast<double>(std::ranges::count_if(march.phases, &March::Phase::needs_barrier));
  state = counts.plane * shape.channels();
  others =
      (weights.shuffle_slots * counts.shuffled) +
      (weights.shared_slots * (counts.crossing + counts.offered)) + (weights.move_slots * moved) +
      (weights.routine_slots * routines * counts.words) + (weights.index_slots * indices) +
      (rounds *
       (weights.round_slots + ((weights.pack_slots + (changes_hands ? weights.handover_slots : 0)) *
                               shape.channels() * counts.packs))) +
      (counts.direct * (weights.direct_slots + (weights.direct_pack_slots * counts.packs)));
  exchanges = counts.shuffled + (weights.row_exchanges * (counts.crossing + counts.offered)) +
              ((weights.channel_exchanges + (changes_hands ? weights.handover_exchanges : 0)) *
               state * rounds) +
              (weights.direct_exchanges * counts.direct * counts.plane);
  at_edges =
      counts.plane * counts.levels * (weights.edge_slots + (weights.rule_slots * counts.folded));
  at_sides = at_edges * shape.rim_share() * (shape.behind > 0 ? weights.restored_share : 1);
  registers = count_registers(shape, counts, weights);
  code = (arithmetic + others) * counts.steps * shape.unroll * (shape.has_sides ? 2 : 1);
}

int register_room(const MarchShape& shape) {
  constexpr int registers_per_scheduler = 16384;
  const int warps = shape.threads() / 32 * shape.plan.tiling.min_blocks;
  return std::min(registers_per_scheduler / (32 * ((warps + 3) / 4)) / 8 * 8, 255);
}

}  // namespace kiln::detail
