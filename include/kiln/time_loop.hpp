#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/stencil.hpp"
#include "kiln/tune.hpp"

namespace kiln {

namespace detail {
class LoopState;
}

/// A bound stencil that is applied again and again, with its results fed back. It takes its scalars
/// from the `BoundStencil`, and leaves the reductions of each call's last step there. It counts
/// `step()` on from call to call, so a graph cannot capture a loop whose text uses `step()`. Copies
/// share it. Its calls must not overlap in time on the device.
class KILN_API TimeLoop {
 public:
  /// Throws `ArgumentError`. Needs no GPU.
  TimeLoop(const BoundStencil& step, const Feed& feed, const LoopOptions& options = {});
  /// For a stencil that updates its fields in place.
  explicit TimeLoop(const BoundStencil& step) : TimeLoop{step, {}} {}

  /// Takes `steps` steps, and leaves the state in the arrays that it was bound to.
  void iterate(StreamRef stream, std::int64_t steps) const;
  /// Iterates until `until` holds, for at most `steps` steps. Returns the steps that it took.
  std::int64_t iterate_until(StreamRef stream, std::int64_t steps, const Until& until) const;

  /// As `iterate`, but it leaves the state in whichever arrays it lands in, so one step is one
  /// launch. A capture must begin with the state settled, and from then on this is as `iterate`.
  void advance(StreamRef stream, std::int64_t steps = 1) const;
  /// Where a state field is now. Its updated cells may be changed between steps.
  AnyArrayView array(std::string_view field) const;
  /// Moves the state back to the arrays that it was bound to.
  void settle(StreamRef stream) const;

  /// What `step()` gives in its next step.
  std::int64_t next_step() const;

  /// The plan that is pinned, or else the one tuned for this device, or else the planner's.
  LoopPlan plan(Device device) const;
  /// That plan's kernels and the place of each intermediate, as text for people.
  std::string schedule(Device device) const;
  /// The CUDA source of those kernels.
  std::string source(Device device) const;

  /// Times the likely plans, and keeps and stores the fastest. It settles the state, and leaves it
  /// unchanged. Gives the trials, with the time for each step; none if a winner was stored.
  std::vector<Trial> tune(StreamRef stream, const TuneOptions& options = {}) const;

 private:
  detail::Shared<detail::LoopState> state_;
};

}  // namespace kiln

#endif
