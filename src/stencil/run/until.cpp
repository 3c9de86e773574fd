#include "stencil/run/until.hpp"

#include <algorithm>
#include <cmath>

#include "stencil/front/bind_series.hpp"
#include "support/fail.hpp"

namespace kiln::detail {

std::map<std::size_t, double> thresholds_of(const ir::Program& program, const Until& until) {
  if (until.below.empty() || until.every < 1) {
    fail("{}: until needs a reduction with its bound, and at least one step between its checks",
         program.file);
  }
  std::map<std::size_t, double> bounds;
  for (const auto& [name, bound] : until.below) {
    const std::optional<std::size_t> slot = ir::slot_of(program.reductions, name);
    if (!slot || std::isnan(bound)) {
      fail("{}: until names {}, {}", program.file, name,
           slot ? "but its bound is NaN" : "which is no reduction");
    }
    bounds.emplace(*slot, bound);
  }
  return bounds;
}

std::int64_t iterate_until_below(Loop& loop, StreamRef stream, std::int64_t steps,
                                 const Until& until) {
  const BoundState& bound = loop.bound();
  const ir::Program& program = bound.stencil->program;
  const std::map<std::size_t, double> bounds = thresholds_of(program, until);
  if (stream.is_capturing()) {
    fail("{}: until waits for the device, so it cannot be captured", program.file);
  }
  require_rows(program, bound.bound, loop.step(), std::max<std::int64_t>(steps, 0));
  const auto is_below = [&](const auto& each) {
    return bound.step.fetch(stream, each.first) < each.second;
  };
  std::int64_t taken = 0;
  try {
    do {
      const std::int64_t count = std::min(until.every, steps - taken);
      loop.advance(stream, count);
      taken += count;
    } while (taken < steps && !std::ranges::all_of(bounds, is_below));
  } catch (const DriverError&) {
    throw;
  } catch (...) {  // A wait was broken off, between two steps.
    loop.settle(stream);
    throw;
  }
  loop.settle(stream);
  return taken;
}

}  // namespace kiln::detail
