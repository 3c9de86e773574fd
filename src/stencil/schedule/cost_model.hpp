#pragma once

#include "kiln/device.hpp"
#include "stencil/schedule/schedule.hpp"

namespace kiln::detail {

/// Whether a pass is launched while the kernel before it still runs.
bool overlaps_launches(Device device);

/// Estimates the seconds that one step takes on a device, well enough to rank plans.
class CostModel {
 public:
  /// For an H200, where no device is known.
  CostModel() = default;
  explicit CostModel(Device device);

  /// Nothing if one of its marches does not fit the device.
  std::optional<double> by_groups(const Schedule& schedule, const Binding& binding) const;
  /// Nothing if its sweeps are too long to gain from a graph.
  std::optional<double> by_graph(const Schedule& schedule, const Binding& binding) const;
  /// Nothing if the shape does not fit the device.
  std::optional<double> by_passes(const MarchShape& shape) const;

  /// The most that a block can have.
  std::size_t shared_memory() const { return shared_memory_; }

 private:
  double sweep_time(const Group& group, const Binding& binding) const;
  int blocks_at_once(const MarchShape& shape, int registers) const;

  int multiprocessors_ = 132;
  double clock_ = 1.98e9;
  double bandwidth_ = 4.23e12;
  double cache_size_ = 60 << 20;
  double double_cost_ = 2;     ///< In operations on floats.
  double pass_gap_ = 1.35e-6;  ///< From one pass to the next.
  std::size_t shared_memory_ = 227 << 10;
};

}  // namespace kiln::detail
