#pragma once

#include "stencil/schedule/march.hpp"
#include "stencil/schedule/point_ops.hpp"
#include "stencil/schedule/roles.hpp"
#include "stencil/transform/sums.hpp"

// A pass is planned in two parts: a `Fusion` says what it computes, and a `MarchShape` how one plan
// shares that out among blocks and threads.
namespace kiln::detail {

/// What a pass computes, whatever its tiling and depth: either the steps of a time loop, or one
/// group of a step.
struct Fusion {
  /// In a loop, store i is the next value of input i, at every cell. A group's stores are written
  /// only within the box. A gather or scatter only marks a value with the number of its table; the
  /// gathers are listed as `program.rows`.
  ir::Program program;
  Binding binding;
  Layouts layouts;
  bool is_loop = false;
  /// The `field` values that are brought in plane by plane.
  std::vector<ir::Id> inputs{};
  /// How many of the stores go to memory. The rest are coefficients, which each step hands on.
  std::size_t outputs = 0;
  /// So many of the first inputs and outputs are buffered in shared memory by the prefetcher. That
  /// takes arrays of reals with the strides of `reference_field`. Each thread reads and writes the
  /// rest directly.
  std::size_t buffered_inputs = 0;
  std::size_t buffered_outputs = 0;
  std::size_t reference_field = 0;
  /// A loop's coefficients that are broadcast along z. Each thread reads its cells of those once.
  std::vector<ir::Id> z_invariant{};
  std::vector<std::size_t> reloaded{};  ///< The other fields, read from memory at each use.
  std::array<bool, 3> wraps{};          ///< By the array's axes.
  std::optional<WeightedSum> sum{};     ///< If a step is only that, apart from its points.
  PointOps point_ops{};

  /// The order of work when marching along z, and for a resident tile, which holds all its cells in
  /// one plane.
  March marching{};
  March resident{};
  /// `marching` with running sums even if the sum may not be reordered, so that every spelling of a
  /// sum gets the same plan.
  March marching_for_costs{};
  std::string why_not{};  ///< Why there can be no pass. Empty if there can.

  /// The fields that threads read, and those that they write, without the prefetcher.
  std::set<std::size_t> read_directly() const;
  std::set<std::size_t> written_directly() const;
};

struct FusionOptions {
  /// Recomputes the temporaries of a short weighted sum, so that it is planned as the flat sum is.
  bool expands_sums = true;
  /// Brings the fields that no step changes in with the state. That takes registers, and spares
  /// each stage a read.
  bool carries_coefficients = false;
};

/// The fusion of a loop's steps, and that of one group. Both take a typed program whose temporaries
/// are to be on the chip.
Fusion fuse_steps(const ir::Program& program, const Binding& binding, const Layouts& layouts,
                  const Roles& roles, const FusionOptions& options);
Fusion fuse_group(const ir::Program& program, const Binding& binding, const Layouts& layouts);

struct MarchSetting {
  bool is_for_costs = false;
  std::size_t shared_memory = 0;  ///< The budget for the optional planes `behind`.
};

/// A fusion with the depth and tiling of one plan. Its axes are those of kernels/pass/.
struct MarchShape {
  struct Axis {
    bool wraps = false;
    bool has_rule = false;  ///< Whether a rule other than ghost or wrap applies.
    int extent = 1;
    int cells = 1;
    int threads = 1;
    int before = 0;  ///< The halo of one step.
    int after = 0;
    int halo = 0;  ///< The halo of all steps, on both sides together.
    int columns = 1;
    /// How many of the array's cells at either end are outside the box or meet a rule. Nothing if
    /// the axis wraps and the box covers it.
    std::optional<Reach> edges{};
    Reach edge_cells{};  ///< How many of a thread's first and last cells can be among those.
  };

  MarchShape(const Fusion& of, const LoopPlan& loop_plan, const MarchSetting& setting = {});

  int cells() const { return axes[0].cells * axes[1].cells; }
  /// The steps of a pass that each warp takes.
  int warp_depth() const { return plan.depth / pipeline_warps; }
  int threads() const { return axes[0].threads * axes[1].threads * pipeline_warps; }
  /// A channel carries one input's planes in, and one store's planes out.
  int channels() const {
    return static_cast<int>(std::max(fusion.inputs.size(), fusion.program.stores.size()));
  }
  int buffered_channels() const {
    return static_cast<int>(
        std::max({fusion.buffered_inputs, fusion.buffered_outputs, std::size_t{1}}));
  }
  /// Whether cells move between threads on their way from memory or to it, through shared memory.
  /// They do if a thread has more than a pack of each row, or if the block is a pipeline.
  bool has_handover() const { return axes[0].cells != pack || pipeline_warps > 1; }
  /// The share of a thread's cells that the code for the sides must test.
  double edge_cell_share() const;
  /// Whether a round must end with a barrier, lest the next overwrite rows that are still read.
  bool needs_last_barrier() const;

  const Fusion& fusion;
  LoopPlan plan;
  bool is_resident;
  const March& march;
  int pipeline_warps = 1;  ///< In 2-D, the warps that share out the steps of a pass.
  int pack = 1;
  int ahead = 0;   ///< The planes on their way from memory.
  int behind = 0;  ///< Past planes kept in shared memory, for `restore_sides`.
  int unroll = 1;
  bool has_sides = false;  ///< Whether blocks at the edges of x and y get code of their own.
  std::array<Axis, 3> axes{};
  std::size_t shared_memory = 0;
  std::string why_not;  ///< Why the plan cannot be used. Empty if it can.
};

/// How a pass's columns are split along z, into a part for each block.
struct ColumnSplit {
  int length = 1;
  int edge_length = 1;      ///< The length in the columns at either end of x.
  std::int64_t blocks = 0;  ///< For each grid of a batch.
  /// The estimated rounds from the start of the first wave of blocks to the end of the last.
  double rounds = 0;
};

/// The split that ends soonest on a device that runs `concurrent_blocks` at once.
ColumnSplit split_columns(const MarchShape& shape, int concurrent_blocks);

}  // namespace kiln::detail
