#pragma once

#include "kiln/kernel.hpp"
#include "stencil/loop/fusion.hpp"
#include "stencil/loop/rotation.hpp"

namespace kiln::detail {

/// Whether a pass is launched while the kernel before it still runs.
bool overlaps_launches(Device device);

/// How a pass's columns are cut along z.
struct Cut {
  int length = 1;
  int edge_length = 1;  ///< Of the columns at either end of x.
  std::int64_t blocks = 0;
  double rounds =
      0;  ///< The planes that the busiest of the device's places for a block goes through.
};

/// The cut that ends soonest on a device that runs `places` blocks at once.
Cut cut_columns(const PassShape& shape, int places);

/// The kernel of a fused or resident plan, ready to launch on one device.
class Pass {
 public:
  Pass(const PassShape& shape, Kernel kernel, Device device);

  /// `arrays` are those that `action` names.
  void run(StreamRef stream, const Action& action, const std::vector<AnyArrayView>& arrays) const;

 private:
  /// The device's `Course`.
  struct Course {
    std::array<std::int64_t, 3> stride{};
    std::array<std::array<double, 2>, 3> constants{};
    std::array<int, 3> extent{};
    std::array<int, 3> begin{};
    std::array<int, 3> end{1, 1, 1};
    std::array<int, 3> plain_begin{};
    std::array<int, 3> plain_end{};
    std::array<int, 2> columns{};
    int length = 0;
    int edge_length = 0;
    int steps = 0;
  };

  const Fusion& fusion_;
  Kernel kernel_;
  LaunchConfig config_;
  Course course_;
};

}  // namespace kiln::detail
