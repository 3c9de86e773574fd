#pragma once

#include "stencil/schedule/march.hpp"
#include "stencil/schedule/roles.hpp"
#include "stencil/schedule/taps.hpp"
#include "stencil/transform/sums.hpp"

namespace kiln::detail {

/// What a pass would have to do, whatever its shape: either the steps of a time loop, or one group
/// of a step.
struct Fusion {
  /// In a loop each store is the next value of the input in its place, at every cell. Those of a
  /// group are written only within the box. A gather or scatter is only a mark, with the number of
  /// its table, on a value of cells; the gathers are the rows.
  ir::Program program;
  Binding binding;
  Layouts layouts;
  bool is_loop = false;
  std::vector<ir::Id> inputs{};
  /// How many of the stores go to memory. The rest are coefficients, which each step hands on.
  std::size_t outputs = 0;
  /// The first inputs and outputs pass through shared memory. That takes arrays of reals with the
  /// strides of the field `leader`; each thread reads and writes the rest for itself.
  std::size_t plain_inputs = 0;
  std::size_t plain_outputs = 0;
  std::size_t leader = 0;
  /// A loop's coefficients that are broadcast along z. Each thread reads its cells of those once.
  std::vector<ir::Id> held{};
  std::vector<std::size_t> fixed{};  ///< The other fields that it reads, from memory at each use.
  std::array<bool, 3> wraps{};       ///< By the array's axes.
  std::optional<WeightedSum> sum{};  ///< If a step is nothing else, but for taps.
  Taps taps{};

  March marching{};
  March resident{};
  /// What `marching` is costed as, so that no spelling of a sum gets another plan.
  March marching_for_costs{};
  std::string why_not{};  ///< Why there can be no pass. Empty if there can.

  /// The fields that threads read, and write, for themselves.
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

/// Both take a typed program whose temporaries are to be on the chip.
Fusion fuse_steps(const ir::Program& program, const Binding& binding, const Layouts& layouts,
                  const Roles& roles, const FusionOptions& options);
Fusion fuse_group(const ir::Program& program, const Binding& binding, const Layouts& layouts);

struct MarchSetting {
  bool is_for_costs = false;
  std::size_t shared_memory = 0;  ///< The most that it may take for what it can do without.
};

/// A fusion cut up as a plan says. Its axes are those of kernels/pass/.
struct MarchShape {
  struct Axis {
    bool wraps = false;
    bool has_rule = false;  ///< Whether any cell beyond it takes code of its own.
    int extent = 1;
    int cells = 1;
    int threads = 1;
    int before = 0;  ///< The halo of one step.
    int after = 0;
    int halo = 0;  ///< Of all steps, on both sides together.
    int columns = 1;
    /// The array's cells at either end that are outside the box or meet a rule. Nothing if it has
    /// no ends.
    std::optional<Reach> edges{};
    Reach rim{};  ///< A thread's first and last cells that can be among those.
  };

  MarchShape(const Fusion& of, const LoopPlan& loop_plan, const MarchSetting& setting = {});

  int cells() const { return axes[0].cells * axes[1].cells; }
  int stage_depth() const { return plan.depth / stages; }
  int threads() const { return axes[0].threads * axes[1].threads * stages; }
  /// The planes that go in or out in each round, whichever are more; and those that are plain.
  int channels() const {
    return static_cast<int>(std::max(fusion.inputs.size(), fusion.program.stores.size()));
  }
  int plain_channels() const {
    return static_cast<int>(std::max({fusion.plain_inputs, fusion.plain_outputs, std::size_t{1}}));
  }
  /// The share of a thread's cells that the code for the sides must test.
  double rim_share() const;
  /// Whether a round must end with a barrier, lest the next overwrite rows that are still read.
  bool needs_last_barrier() const;

  const Fusion& fusion;
  LoopPlan plan;
  bool is_resident;
  const March& march;
  int stages = 1;  ///< The warps of a pipeline.
  int pack = 1;
  int ahead = 0;   ///< The planes on their way from memory.
  int behind = 0;  ///< Those that are kept, to restore the cells beside the box from.
  int unroll = 1;
  bool has_sides = false;  ///< Whether blocks at the edges of x and y get code of their own.
  std::array<Axis, 3> axes{};
  std::size_t shared_memory = 0;
  std::string why_not;  ///< Why the plan cannot be used. Empty if it can.
};

/// How a pass's columns are cut along z.
struct Cut {
  int length = 1;
  int edge_length = 1;      ///< Of the columns at either end of x.
  std::int64_t blocks = 0;  ///< For each grid of a batch.
  /// The planes that the busiest of the device's places for a block goes through.
  double rounds = 0;
};

/// The cut that ends soonest on a device that runs `places` blocks at once.
Cut cut_columns(const MarchShape& shape, int places);

}  // namespace kiln::detail
