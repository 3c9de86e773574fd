#pragma once

#include "kiln/kernel.hpp"
#include "stencil/codegen/arguments.hpp"
#include "stencil/run/rotation.hpp"

namespace kiln::detail {

/// The kernel of a march, ready to launch on one device. It refers to the shape's fusion.
class Pass {
 public:
  Pass(const MarchShape& shape, Kernel kernel, Device device);

  /// The warps that take each step, in all blocks together.
  std::int64_t warps() const;

  /// Launches a pass of a time loop. `action` names `arrays` by their places, and `tables` must be
  /// the same in every call.
  void run(StreamRef stream, const Action& action, const std::vector<AnyArrayView>& arrays,
           const Binding& binding, const Tables& tables, const Clock& clock);
  /// Launches the march of a group, whose `arrays` are by field. With 0 `steps` it touches none of
  /// them, which tests that the launch works.
  void run(StreamRef stream, int steps, const std::vector<AnyArrayView>& arrays,
           const Binding& binding, const Clock& clock) const;

 private:
  void launch(StreamRef stream, Words& arguments, const Clock& clock, bool is_idle) const;

  MarchShape shape_;
  Kernel kernel_;
  LaunchConfig config_;
  bool has_clock_ = has_clock(shape_.fusion.program);
  PassGrid grid_;
  /// Packed arguments by action. A loop repeats a few, and on a small grid the host's time for each
  /// launch counts.
  std::vector<std::pair<Action, Words>> packed_;
  std::vector<double> packed_scalars_;
};

}  // namespace kiln::detail
