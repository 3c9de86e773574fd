#pragma once

#include <variant>

#include "stencil/run/pass.hpp"
#include "stencil/run/point_indices.hpp"
#include "stencil/run/spares.hpp"
#include "stencil/run/stencil_state.hpp"

namespace kiln::detail {

/// One step over some arrays, as the launches of a schedule. It is for one thread at a time.
class Step {
 public:
  /// It refers to `stencil`, `spares` and `indices`.
  Step(StencilState& stencil, Binding binding, std::shared_ptr<StepPlans> plans, Spares& spares,
       PointIndices& indices)
      : stencil_{stencil},
        binding_{std::move(binding)},
        planned_{std::move(plans)},
        spares_{spares},
        indices_{indices} {}

  /// Compiles for the stream's device, and finds scratch arrays and memory for reductions there. If
  /// a schedule fails, it goes on to the next.
  void prepare(StreamRef stream);
  /// Without `reduces`, it may leave the results of the reductions as they were. The points that
  /// it scatters to must have been sorted.
  void run(StreamRef stream, const Clock& clock, bool reduces = true);
  void set_scalar(std::size_t slot, double value);
  /// Records that the work just put on `stream` uses the step's own allocations.
  void note_use(StreamRef stream);
  /// Whether another user's work on `stream` can reuse this step as it is prepared.
  bool can_reuse_on(StreamRef stream) const;
  std::size_t allocated_bytes() const { return bytes_of(workspaces_); }
  /// Frees the step's allocations, so that its next run prepares anew.
  void forget_device();

  /// The device address of each reduction's result. It allocates those that the caller gave none
  /// for.
  const std::vector<double*>& results(StreamRef stream);
  /// Waits for the result of a reduction, and returns it. Throws if no step has made one.
  double fetch(StreamRef stream, std::size_t slot) const;

  /// From the next step on, uses any winner of the tuner's that is known for `device`.
  void take_tuned_plans(Device device);

  /// The tiling of the step's last sweep. Any thread may ask.
  const Tiling& tiling() const noexcept { return *tiling_; }
  const Binding& binding() const { return binding_; }
  /// The schedule in use, or else the first that can have its scratch arrays. Throws if there is
  /// none.
  const Schedule& schedule() const { return plans_->schedules[first_usable(choice_)]; }

 private:
  struct SweepLaunch {
    GroupKernels kernels;
    SweepArguments arguments;
    LaunchConfig config;
    bool has_clock;
  };

  struct MarchLaunch {
    Pass pass;
    std::vector<AnyArrayView> arrays;
  };

  static SweepLaunch sweep_launch(const Group& group, const Binding& binding,
                                  const GroupKernels& kernels, Device device);
  static const Tiling& tiling_of(const StepPlans& plans);
  bool is_usable(std::size_t schedule) const;
  std::size_t first_usable(std::size_t from) const;
  void prepare_launches(StreamRef stream);
  void use_device(Device device);
  /// Allocates `partials` doubles. The first call also allocates the results of the reductions.
  double* allocate(StreamRef stream, std::size_t partials);
  void place_reductions(StreamRef stream);

  StencilState& stencil_;
  Binding binding_;
  std::shared_ptr<StepPlans> planned_;
  std::shared_ptr<StepPlans> plans_ = planned_;  ///< `planned_`, or those with a winner first.
  int tunings_ = 0;                              ///< `planned_->tunings` when last read.
  std::atomic<const Tiling*> tiling_ = &tiling_of(*plans_);
  /// Earlier `plans_`, so that no tiling dangles.
  std::vector<std::shared_ptr<StepPlans>> former_;
  Spares& spares_;
  PointIndices& indices_;
  std::size_t choice_ = 0;
  std::optional<Device> device_;
  const Context* context_ = nullptr;  ///< The primary one of `device_`, once it is prepared.
  std::vector<std::variant<SweepLaunch, MarchLaunch>> launches_;
  std::vector<double*> results_;
  std::vector<AnyArrayView> saved_gathers_;
  /// The first workspace begins with the results that have no other place. The rest is for
  /// partials, and for saved gathers.
  std::deque<Workspace> workspaces_;
};

}  // namespace kiln::detail
