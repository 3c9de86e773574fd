#pragma once

#include "kiln/device.hpp"
#include "stencil/schedule/finalists.hpp"

namespace kiln::detail {

class Loop;

/// Gives tools/planner and the tests access to the planner of one time loop, under any weights.
/// Only `compile` needs a GPU.
class KILN_API PlanStudy {
 public:
  /// The registers that a pass is expected to want, and the most that it can have.
  struct Registers {
    double wanted;
    int limit;
  };

  static CostModel model_of(Device device);
  static void store_weights(Device device, const Weights& weights);

  PlanStudy(BoundStencil step, const Feed& feed);

  std::vector<Estimate> rank(const CostModel& model) const;
  LoopPlan choose(std::vector<Estimate> ranked, const CostModel& model,
                  const PassCompiler& compiler) const;
  /// The estimated time of one step. Give `resources` for a plan that takes passes, and for no
  /// other.
  std::optional<double> seconds(const LoopPlan& plan, const CostModel& model,
                                const std::optional<Resources>& resources) const;
  /// The estimated time of one step by passes, with the registers that the model expects.
  std::optional<double> uncompiled_seconds(const LoopPlan& plan, const CostModel& model) const;
  Registers registers(const LoopPlan& plan, const CostModel& model) const;
  /// Compiles passes side by side, for any later loop of the same stencil too.
  std::vector<std::optional<Resources>> compile(const std::vector<LoopPlan>& plans,
                                                Device device) const;

 private:
  BoundStencil step_;
  std::shared_ptr<Loop> loop_;
};

}  // namespace kiln::detail
