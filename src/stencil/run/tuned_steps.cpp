#include "stencil/run/tuned_steps.hpp"

#include "stencil/schedule/plans.hpp"
#include "support/log.hpp"
#include "tune/winners.hpp"

namespace kiln::detail {

std::string loop_problem(const StencilState& stencil, const StepPlans& plans,
                         const Binding& binding, const Feed& feed, bool has_spares) {
  ByteWriter writer;
  put_flag(writer.put_string(stencil.text), stencil.options.fast_math);
  put_flag(writer, plans.layouts.width > 1);
  put_flag(writer, has_spares);
  for (const auto& [state, value] : feed) {
    writer.put_string(state).put_string(value);
  }
  for (const AnyArrayView& array : binding.fields) {
    writer.put_size(array.element().size);
  }
  const Box& box = binding.box;
  for (const std::size_t axis : std::span{plans.layouts.axes}.first(stencil.program.rank)) {
    writer.put_size(axis)
        .put(stencil.program.rules[0][axis].low)
        .put(stencil.program.rules[0][axis].high);
    writer.put(size_class(static_cast<std::uint64_t>(box.end[axis] - box.begin[axis])));
    writer.put(size_class(static_cast<std::uint64_t>(binding.fields[binding.lead].shape()[axis])));
  }
  // A problem with none of these keeps the name that it has always had.
  if (!binding.batch.empty()) {
    writer.put(size_class(static_cast<std::uint64_t>(binding.batch_size())));
  }
  for (const ir::Field& field : plans.program.fields) {
    if (field.is_complex || (field.element != plans.program.real() && !field.written.empty())) {
      put_flag(writer.put(field.element.kind), binding.is_double);
    }
  }
  for (const auto& [name, axes] : stencil.options.boundaries) {
    writer.put_string(name);
    std::ranges::for_each(axes,
                          [&](const AxisBoundary& axis) { writer.put(axis.low).put(axis.high); });
  }
  for (const auto& [name, placement] : plans.pins.placements) {
    writer.put_string(name).put(placement);
  }
  return writer.bytes();
}

std::string step_problem(const StencilState& stencil, const StepPlans& plans,
                         const Binding& binding) {
  return ByteWriter{}.put_string("one step").bytes() +
         loop_problem(stencil, plans, binding, {}, true);
}

Variant to_variant(const Pins& pins) {
  Variant variant = to_variant(pins.plan.value_or(LoopPlan{}));
  if (pins.tiling) {
    const auto& [cells, threads, min_blocks] = *pins.tiling;
    variant.values.insert(variant.values.end(), {{"cells_x", cells.x},
                                                 {"cells_y", cells.y},
                                                 {"cells_z", cells.z},
                                                 {"threads_x", threads.x},
                                                 {"threads_y", threads.y},
                                                 {"threads_z", threads.z},
                                                 {"min_blocks", min_blocks}});
  }
  return variant;
}

std::optional<Pins> to_pins(const Variant& variant, Pins given) try {
  const std::optional<LoopPlan> plan = to_plan(variant);
  if (!plan || given.tiling || given.plan.value_or(*plan) != *plan) {
    return std::nullopt;
  }
  given.plan = plan;
  if (!uses_passes(*plan) && variant.values.size() > 1) {
    given.tiling = {{variant["cells_x"], variant["cells_y"], variant["cells_z"]},
                    {variant["threads_x"], variant["threads_y"], variant["threads_z"]},
                    static_cast<int>(variant["min_blocks"])};
  }
  return given;
} catch (const ArgumentError&) {
  return std::nullopt;
}

std::shared_ptr<StepPlans> with_winner_first(const Variant& winner, const StepPlans& plans,
                                             const Binding& binding) try {
  const std::optional<Pins> pins = to_pins(winner, plans.pins);
  if (!pins) {
    return nullptr;
  }
  std::vector schedules{plan_step(plans.program, binding, plans.layouts, *pins).front()};
  std::ranges::copy(plans.schedules, std::back_inserter(schedules));
  Pins settled = *pins;
  settled.tiling = settled.tiling.value_or(Tiling{});  // So no other winner is looked for.
  return std::make_shared<StepPlans>(plans.program, plans.layouts, settled, std::move(schedules));
} catch (const ArgumentError&) {
  return nullptr;
}

std::shared_ptr<StepPlans> tuned_plans(const StencilState& stencil,
                                       const std::shared_ptr<StepPlans>& plans,
                                       const Binding& binding, Device device) {
  if (plans->pins.tiling) {
    return plans;
  }
  std::optional<std::shared_ptr<StepPlans>> tuned = plans->tuned(device);
  if (!tuned) {
    const auto winner = WinnerFile{{}, device, step_problem(stencil, *plans, binding)}.load();
    tuned = winner ? with_winner_first(winner->variant, *plans, binding) : nullptr;
    plans->set_tuned(device, *tuned);
    if (winner && *tuned) {
      log(LogLevel::info, "{} takes its steps as tuned: {}", stencil.options.name,
          to_string(winner->variant));
    }
  }
  return *tuned ? *tuned : plans;
}

}  // namespace kiln::detail
