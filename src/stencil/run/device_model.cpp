#include "stencil/run/device_model.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "support/fork.hpp"
#include "support/immortal.hpp"
#include "toolkit/driver.hpp"
#include "tune/winners.hpp"

namespace kiln::detail {
namespace {

/// A weight is stored as a whole number of these units.
constexpr double weight_unit = 1e-6;
/// The share of the memory's nominal rate that a copy reaches.
constexpr double copy_share = 0.88;

WinnerFile weights_file(Device device) { return {{}, device, "the planner's weights"}; }

Hardware hardware_of(Device device) {
  const auto hertz = [&](int attribute) {
    return 1e3 * std::max(device.attribute(attribute), 100'000);
  };
  const int bus = std::max(device.attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH), 64) / 8;
  const int ratio = device.attribute(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO);
  return {device.multiprocessor_count(),
          hertz(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
          copy_share * 2 * hertz(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) * bus,
          static_cast<double>(std::max(device.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE), 1)),
          static_cast<double>(std::max(ratio, 2)),
          static_cast<std::size_t>(
              device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)),
          overlaps_launches(device)};
}

/// Weights that are not stored keep their built-in values.
Weights weights_of(Device device) {
  Weights weights;
  for (const auto& [name, value] : weights_file(device).load().value_or(Winner{}).variant.values) {
    const auto* const known = std::ranges::find(weight_names, name, &WeightName::first);
    const auto* const count = std::get_if<std::int64_t>(&value);
    if (known != weight_names.end() && count != nullptr && *count > 0) {
      weights.*known->second = weight_unit * static_cast<double>(*count);
    }
  }
  return weights;
}

}  // namespace

// An older driver cannot capture a dependent launch in a graph.
bool overlaps_launches(Device device) {
  return device.compute_capability() >= 90 && driver().version >= CudaVersion{12, 3};
}

// Models are kept, as the driver takes half a millisecond to tell a clock's rate.
const CostModel& model_of(Device device) {
  struct Known {
    Mutex mutex;
    std::map<int, CostModel> models;
  };
  auto& [mutex, models] = immortal<Known>();
  if (const std::scoped_lock lock{mutex}; models.contains(device.id())) {
    return models.at(device.id());
  }
  const CostModel model{hardware_of(device), weights_of(device)};
  const std::scoped_lock lock{mutex};
  return models.emplace(device.id(), model).first->second;
}

void store_weights(Device device, const Weights& weights) {
  Variant variant;
  for (const auto& [name, member] : weight_names) {
    variant.values.emplace_back(
        name, std::max<std::int64_t>(std::llround(weights.*member / weight_unit), 1));
  }
  weights_file(device).store({variant, {}});
}

}  // namespace kiln::detail
