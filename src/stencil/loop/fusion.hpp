#pragma once

#include "stencil/loop/roles.hpp"
#include "stencil/plan.hpp"

namespace kiln::detail {

using Offset = std::array<int, 3>;

/// What a pass of several steps would have to do, whatever its shape.
struct Fusion {
  /// One component of a state field.
  struct Channel {
    const Symbol* field;
    int component;
    const Symbol* value;             ///< The field whose value it takes.
    std::vector<const Node*> reads;  ///< By the statements that are no reductions.
  };

  /// A neighbour times a weight.
  struct Term {
    const Node* read;
    const Node* weight;  ///< A number or a scalar. Null for 1.
    bool is_subtracted;
  };

  Fusion(const Analysis& of, std::span<const AxisBoundary> rules, const Binding& bound,
         const Plan& sweep_plan, const Roles& roles);

  const Analysis& analysis;
  std::span<const AxisBoundary> boundaries;
  const Binding& binding;
  const Plan& plan;  ///< Of a sweep.

  std::vector<Channel> channels;
  std::vector<const Symbol*> fixed;  ///< The fields that no step changes.
  std::size_t fixed_reads = 0;       ///< Distinct ones, for each cell.
  std::vector<Term> terms;           ///< If a step is nothing but their sum.
  double operations = 0;             ///< For each cell, in multiply-adds.
  std::string obstacle;              ///< Why steps cannot be fused. Empty if they can.
};

/// A fusion cut up as a plan says. Its axes are those of kernels/pass/.
struct PassShape {
  struct Axis {
    AxisBoundary rule;
    int extent = 1;
    int cells = 1;
    int threads = 1;
    int before = 0;  ///< How far the state is read.
    int after = 0;
    int halo = 0;  ///< Both sides together.
    int columns = 1;
  };

  /// The arguments of the device's `LevelOf`.
  struct Level {
    int ages = 1;
    unsigned sides = 0;
    unsigned crosses = 0;
    unsigned corners = 0;
  };

  PassShape(const Fusion& of, const LoopPlan& loop_plan);

  int cells() const { return axes[0].cells * axes[1].cells; }
  int stage_depth() const { return depth / stages; }
  int threads() const { return axes[0].threads * axes[1].threads * stages; }
  /// Whether rows of other threads are read in the step that makes them.
  bool has_barrier_each_step() const;

  const Fusion& fusion;
  Plan plan;  ///< With the pass's axes and tiling.
  int depth;
  bool is_resident;
  int stages = 1;  ///< The warps of a pipeline.
  int pack = 1;
  int ahead = 0;  ///< The planes on their way from memory.
  int unroll = 1;
  bool is_running_sum = false;
  int cross_age = 0;
  bool has_sides = false;  ///< Whether blocks at the edges of x and y get code of their own.
  std::array<Axis, 3> axes{};
  std::vector<Level> levels;  ///< By channel.
  std::size_t shared_memory = 0;
  std::string obstacle;  ///< Why the plan cannot be used. Empty if it can.
};

}  // namespace kiln::detail
