#include <algorithm>

#include "kiln/module.hpp"
#include "stencil/codegen/emit.hpp"
#include "stencil/front/bind_series.hpp"
#include "stencil/run/loop.hpp"
#include "stencil/schedule/plans.hpp"
#include "tune/search.hpp"
#include "tune/winners.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t max_pass_plans = 48;

/// The likeliest passes, and every plan that needs none.
std::vector<Variant> variants_of(const std::vector<LoopPlan>& ranked) {
  std::vector<Variant> variants;
  for (const LoopPlan& plan : ranked) {
    if (variants.size() < max_pass_plans || !uses_passes(plan)) {
      variants.push_back(to_variant(plan));
    }
  }
  return variants;
}

}  // namespace

std::string Loop::problem() const {
  ByteWriter writer;
  put_flag(writer.put_string(stencil_.text), stencil_.options.fast_math);
  put_flag(writer, bound_.plans->layouts.width > 1);
  put_flag(writer, arrays_.obstacle_to_passes().empty());
  for (const auto& [state, value] : feed_) {
    writer.put_string(state).put_string(value);
  }
  for (const AnyArrayView& array : binding_.fields) {
    writer.put_size(array.element().size);
  }
  const Box& box = binding_.box;
  for (const std::size_t axis :
       std::span{bound_.plans->layouts.axes}.first(stencil_.program.rank)) {
    writer.put_size(axis)
        .put(stencil_.program.rules[0][axis].low)
        .put(stencil_.program.rules[0][axis].high);
    writer.put(size_class(static_cast<std::uint64_t>(box.end[axis] - box.begin[axis])));
    writer.put(size_class(static_cast<std::uint64_t>(arrays_.all()[binding_.lead].shape()[axis])));
  }
  // A problem with none of these keeps the name that it has always had.
  if (!binding_.batch.empty()) {
    writer.put(size_class(static_cast<std::uint64_t>(binding_.batch_size())));
  }
  for (const ir::Field& field : bound_.plans->program.fields) {
    if (field.is_complex ||
        (field.element != bound_.plans->program.real() && !field.written.empty())) {
      put_flag(writer.put(field.element.kind), binding_.is_double);
    }
  }
  for (const auto& [name, axes] : stencil_.options.boundaries) {
    writer.put_string(name);
    std::ranges::for_each(axes,
                          [&](const AxisBoundary& axis) { writer.put(axis.low).put(axis.high); });
  }
  for (const auto& [name, placement] : bound_.options.placements) {
    writer.put_string(name).put(placement);
  }
  return writer.bytes();
}

std::vector<Trial> Loop::tune(StreamRef stream, TuneOptions options) {
  const Device device = stream.device();
  const CostModel model{device};
  const LoopPlan before = plan(device);
  settle(stream);
  const WinnerFile file{options.directory, device, problem()};
  const auto stored = options.retune ? std::nullopt : file.load();
  if (const auto tuned = stored ? to_plan(stored->variant) : std::nullopt;
      tuned && planner_.obstacle_to(*tuned, model).empty()) {
    adopt(*tuned, device);
    return {};
  }

  for (std::size_t slot = 0; slot < stencil_.program.fields.size(); ++slot) {
    const ir::Field& field = stencil_.program.fields[slot];
    const bool is_source = std::ranges::count(roles_.chains, slot, &Roles::Chain::source) > 0;
    if (feed_.contains(field.name) || (!field.written.empty() && !is_source)) {
      options.in_place.push_back(arrays_.all()[slot]);
    }
  }
  require_rows(stencil_.program, binding_, clock_.step, 1);
  for (std::size_t slot = 0; slot < binding_.series.size(); ++slot) {
    if (stencil_.program.series[slot].is_written) {
      options.in_place.push_back(binding_.series[slot]);
    }
  }
  const std::int64_t first_step = clock_.step;
  const auto job_of = [&](const Variant& variant) -> std::optional<Job> {
    const LoopPlan candidate = to_plan(variant).value_or(LoopPlan{});
    if (!planner_.takes_passes(candidate, model)) {
      return std::nullopt;
    }
    const MarchShape shape = planner_.shape_of(candidate, model);
    return stencil_.compilable(pass_source(shape), shape.fusion.program.values.size(), device);
  };
  // Each count brings a chain of two or three arrays home without a copy.
  const bool is_small = arrays_.all()[binding_.lead].size() < std::size_t{1} << 22;
  const auto load = [&](const Variant& variant, const std::optional<ObjectCode>& code) {
    const LoopPlan candidate = to_plan(variant).value_or(LoopPlan{});
    adopt(candidate, device, code ? std::optional{Module{*code}.kernel("pass")} : std::nullopt);
    const int steps = code ? candidate.depth * (is_small ? 16 : 2) : is_small ? 192 : 6;
    const bool has_last_sweep = code && (roles_.has_outputs || !binding_.results.empty());
    return Runnable{[=, this] {
                      if (has_last_sweep) {
                        find_points(stream);
                        run_passes(stream, steps);
                      } else {
                        take_steps(stream, steps);
                      }
                      clock_.step = first_step;
                      settle(stream);
                      note_use(stream, true);
                    },
                    static_cast<double>(steps)};
  };
  // A candidate that fails must not be timed as the plan that it would fall back to.
  may_fall_back_ = false;
  try {
    take_scalars();
    std::vector<Trial> trials = search(stream, {variants_of(planner_.rank(model)), job_of, load},
                                       options, stencil_.options.name);
    file.store({trials.front().variant, trials.front().time.value_or(Milliseconds{})});
    adopt(to_plan(trials.front().variant).value_or(before), device);
    may_fall_back_ = !options_.plan;
    return trials;
  } catch (...) {
    clock_.step = first_step;
    adopt(before, device);
    may_fall_back_ = !options_.plan;
    throw;
  }
}

}  // namespace kiln::detail
