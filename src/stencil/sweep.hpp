#pragma once

#include "runtime/workspace.hpp"
#include "stencil/packing.hpp"
#include "stencil/stencil_state.hpp"
#include "support/fork.hpp"

namespace kiln::detail {

/// One planned sweep over some arrays. It is for one thread at a time.
class Sweep {
 public:
  Sweep(std::shared_ptr<StencilState> stencil, Binding binding, Plan plan)
      : stencil_{std::move(stencil)}, binding_{std::move(binding)}, plan_{std::move(plan)} {}

  /// Finds the kernels for the stream's device, and room there for the reductions.
  const StencilKernels& prepare(StreamRef stream);
  /// Without `reduces`, it leaves the results of the reductions as they were.
  void run(StreamRef stream, bool reduces = true);
  void set_scalar(std::size_t slot, double value);
  /// Says that work just put on `stream` uses its results.
  void note_use(StreamRef stream);

  bool is_prepared() const { return kernels_.has_value(); }
  /// Once it is prepared.
  double* result(std::size_t slot) const;

  const std::shared_ptr<StencilState>& stencil() const { return stencil_; }
  const Binding& binding() const { return binding_; }
  const Plan& plan() const { return plan_; }

 private:
  std::shared_ptr<StencilState> stencil_;
  Binding binding_;
  Plan plan_;
  PackedArguments arguments_;
  std::optional<Device> device_;
  const Context* context_ = nullptr;  ///< The primary one of `device_`.
  std::optional<StencilKernels> kernels_;
  std::optional<Workspace>
      workspace_;  ///< The results that have no other place, then the partials.
};

class Loop;

struct BoundState {
  BoundState(std::shared_ptr<StencilState> stencil, Binding binding, Plan plan,
             const BindOptions& given)
      : sweep{std::move(stencil), std::move(binding), std::move(plan)}, options{given} {}

  LongMutex mutex;  ///< For its loops too.
  Sweep sweep;
  const BindOptions options;
  std::shared_ptr<Loop> last_loop;  ///< Of `BoundStencil::iterate`.
};

}  // namespace kiln::detail
