#pragma once

#include "kiln/device.hpp"
#include "stencil/schedule/cost_model.hpp"

namespace kiln::detail {

/// Whether a kernel can be launched while the one before it still runs.
bool overlaps_launches(Device device);

/// With the weights that are stored for its kind, or else the built-in ones. It is made once.
const CostModel& model_of(Device device);

/// Among the results of tuning, for later processes.
void store_weights(Device device, const Weights& weights);

}  // namespace kiln::detail
