#pragma once

#include "kiln/device.hpp"
#include "stencil/schedule/cost_model.hpp"

namespace kiln::detail {

/// Whether a kernel can be launched while the one before it still runs.
bool overlaps_launches(Device device);

/// The cost model of a device, made on first use. It has the weights that are stored for that kind
/// of device, or else the built-in ones.
const CostModel& model_of(Device device);

/// Stores the weights among the results of tuning, for later processes.
void store_weights(Device device, const Weights& weights);

}  // namespace kiln::detail
