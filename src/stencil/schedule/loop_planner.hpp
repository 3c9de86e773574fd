#pragma once

#include "stencil/schedule/cost_model.hpp"
#include "stencil/schedule/step_planner.hpp"
#include "stencil/schedule/tables.hpp"

namespace kiln::detail {

/// The time that the cost model expects for one step by a plan.
struct Estimate {
  LoopPlan plan;
  double seconds;
  bool is_final;  ///< Whether `seconds` stands. That of a pass changes once it is compiled.
};

/// Chooses how a time loop takes its steps on one device. A `fused` or `resident` plan means passes
/// from state to state; but with a depth of 1 it may mean the groups of one step, if those are
/// faster or there can be no pass.
class LoopPlanner {
 public:
  /// Returns the schedule of one step by the given plan, or by the step planner's own choice if
  /// there is none. Throws `PlanError`.
  using StepFinder = std::function<std::shared_ptr<const Schedule>(const std::optional<LoopPlan>&)>;

  /// `program` is specialised. `why_no_spares` says why a pass would lack its arrays, if so.
  LoopPlanner(const ir::Program& program, const Binding& binding, const Layouts& layouts,
              const Roles& roles, const Pins& pins, const std::string& why_no_spares,
              StepFinder find_step);

  /// Why there can be no passes. Empty if there can.
  const std::string& why_no_fusion() const { return fusion_.why_not; }
  const TablePlan& tables() const { return tables_; }
  /// The shape of the passes of `plan`. The result refers to this planner.
  MarchShape shape_of(const LoopPlan& plan, const CostModel& model,
                      bool is_for_costs = false) const;

  /// The plans that the device can run, from the likely fastest on.
  std::vector<Estimate> rank(const CostModel& model) const;
  /// The seconds of one step by passes, and by the groups of single steps. Nothing if the plan
  /// cannot run that way, or is not worth it.
  std::optional<double> time_of_passes(const LoopPlan& plan, const CostModel& model,
                                       const std::optional<Resources>& resources = {}) const;
  std::optional<double> time_of_steps(const LoopPlan& plan, const CostModel& model) const;
  /// Completes a pinned plan that has no tiling with the likely best one.
  LoopPlan with_tiling(const LoopPlan& plan, const CostModel& model) const;
  bool takes_passes(const LoopPlan& plan, const CostModel& model) const;
  /// Why the device cannot run `plan`. Empty if it can.
  std::string why_unusable(const LoopPlan& plan, const CostModel& model) const;

 private:
  /// Null, and the reason in `why_not`, if a step cannot have that plan.
  std::shared_ptr<const Schedule> step_by(const std::optional<LoopPlan>& plan,
                                          std::string& why_not) const;
  std::string why_no_passes(const LoopPlan& plan, const CostModel& model) const;

  const ir::Program& program_;
  StepFinder find_step_;
  TablePlan tables_;
  Fusion fusion_;
  std::optional<Fusion> carrying_;  ///< `fusion_` with its coefficients as inputs, if it has any.
};

/// Why the model's device cannot run a shape or a schedule. Empty if it can.
std::string why_not_on(const CostModel& model, const MarchShape& shape);
std::string why_not_on(const CostModel& model, const Schedule& schedule);

}  // namespace kiln::detail
