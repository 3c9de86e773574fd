#pragma once

#include "kiln/kernel_info.hpp"
#include "stencil/schedule/schedule.hpp"

namespace kiln::detail {

/// What the cost model knows of a GPU. The defaults are those of an H200.
struct Hardware {
  int multiprocessors = 132;
  double clock = 1.98e9;
  double bandwidth = 4.23e12;  ///< The bytes that a copy reads and writes in a second.
  double cache_size = 60 << 20;
  double double_cost = 2;                 ///< An operation on doubles, in operations on floats.
  std::size_t shared_memory = 227 << 10;  ///< The most that a block can have.
  bool overlaps_launches = true;          ///< Whether a kernel starts while the last still runs.
};

/// The fitted constants of the cost model. weights.def explains each.
struct Weights {
#define KILN_WEIGHT(name, value) double name = (value);
#include "stencil/schedule/weights.def"
#undef KILN_WEIGHT
};

using WeightName = std::pair<std::string_view, double Weights::*>;

inline constexpr auto weight_names = std::to_array<WeightName>({
#define KILN_WEIGHT(name, value) {#name, &Weights::name},
#include "stencil/schedule/weights.def"
#undef KILN_WEIGHT
});

/// The estimate for a plan that cannot run, or is not worth compiling.
inline constexpr double infinite_time = std::numeric_limits<double>::infinity();
/// The factor on the time of a step's march whose registers are only estimated, so that it is
/// chosen only for a clear gain.
inline constexpr double uncompiled_march_penalty = 1.2;

/// Estimates the seconds that one step takes, well enough to rank plans.
struct CostModel {
  /// With a launch for each group. Nothing if one of the marches does not fit the device.
  std::optional<double> by_groups(const Schedule& schedule, const Binding& binding,
                                  double march_penalty = 1) const;
  /// With the groups replayed as a graph. Nothing if the sweeps are too long to gain from that.
  std::optional<double> by_graph(const Schedule& schedule, const Binding& binding) const;
  /// With passes of `shape`, or nothing if that does not fit the device. `resources` are those of
  /// the compiled kernel; without them, its registers and spills are estimated too.
  std::optional<double> by_passes(const MarchShape& shape,
                                  const std::optional<Resources>& resources = {}) const;

  Hardware hardware{};
  Weights weights{};
};

}  // namespace kiln::detail
