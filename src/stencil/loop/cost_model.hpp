#pragma once

#include "kiln/device.hpp"
#include "stencil/loop/fusion.hpp"

namespace kiln::detail {

/// Estimates the seconds that one step takes on a device, well enough to rank plans.
class CostModel {
 public:
  explicit CostModel(Device device);

  double by_sweeps(const Fusion& fusion) const;
  /// Nothing if a sweep is too long to gain from a graph.
  std::optional<double> by_graph(const Fusion& fusion) const;
  /// Nothing if the shape does not fit the device.
  std::optional<double> by_passes(const PassShape& shape) const;

  /// The most that a block can have.
  std::size_t shared_memory() const { return shared_memory_; }

 private:
  double sweep_time(const Fusion& fusion) const;
  int blocks_at_once(const PassShape& shape, int registers) const;

  int multiprocessors_;
  double clock_;
  double bandwidth_;
  double cache_size_;
  double double_cost_;  ///< In operations on floats.
  double pass_gap_;     ///< From one pass to the next.
  std::size_t shared_memory_;
};

}  // namespace kiln::detail
