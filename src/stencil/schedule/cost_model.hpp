#pragma once

#include "kiln/kernel_info.hpp"
#include "stencil/schedule/schedule.hpp"

namespace kiln::detail {

/// What the model knows of a GPU. By default, of an H200.
struct Hardware {
  int multiprocessors = 132;
  double clock = 1.98e9;
  double bandwidth = 4.23e12;  ///< Of a copy, in bytes read and written.
  double cache_size = 60 << 20;
  double double_cost = 2;                 ///< In operations on floats.
  std::size_t shared_memory = 227 << 10;  ///< The most that a block can have.
  bool overlaps_launches = true;          ///< Whether a kernel starts while the last still runs.
};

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

/// The time of a plan that has no chance.
inline constexpr double no_chance = std::numeric_limits<double>::infinity();
/// A march whose registers are only estimated must promise a clear gain: its time counts for so
/// much.
inline constexpr double march_caution = 1.2;

/// Estimates the seconds that one step takes, well enough to rank plans.
struct CostModel {
  /// Nothing if one of its marches does not fit the device.
  std::optional<double> by_groups(const Schedule& schedule, const Binding& binding,
                                  double caution = 1) const;
  /// Nothing if its sweeps are too long to gain from a graph.
  std::optional<double> by_graph(const Schedule& schedule, const Binding& binding) const;
  /// Nothing if the shape does not fit the device. Unless its kernel has been compiled, and so its
  /// `resources` are known, those are estimated too.
  std::optional<double> by_passes(const MarchShape& shape,
                                  const std::optional<Resources>& resources = {}) const;

  Hardware hardware{};
  Weights weights{};
};

}  // namespace kiln::detail
