#pragma once

#include "planner/timings.hpp"

namespace kiln::planner {

/// The weights near `start` that best explain the timings: first the kernels' registers, and then
/// their times. It needs no GPU.
/// If `only` has any, it changes just the weights whose names begin with one of those.
detail::Weights fit(const Timings& timings, const detail::Weights& start,
                    const std::vector<std::string>& only = {});

/// Replaces the numbers in a weights.def with `weights`.
void write_source(const detail::Weights& weights, const std::filesystem::path& file);

}  // namespace kiln::planner
