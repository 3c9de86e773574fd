#include "stencil/schedule/step_planner.hpp"

#include <algorithm>
#include <numeric>

#include "stencil/schedule/cost_model.hpp"
#include "stencil/schedule/plans.hpp"
#include "stencil/transform/assign_types.hpp"
#include "stencil/transform/recompute.hpp"
#include "stencil/transform/simplify.hpp"
#include "support/fail.hpp"

namespace kiln::detail {
namespace {

using ir::Id;

/// A sweep recomputes an intermediate if that adds no more multiply-adds to a cell than this. The
/// cells of a tile share about half of them, and the rest cost what a write and a read would.
constexpr double max_recomputed_cost = 100;

/// Marches are tried with each of these as the most multiply-adds of one kernel.
constexpr std::array march_budgets{2400.0, 400.0, 100.0};
/// Whatever the budget, registers hold no more stages than this.
constexpr double max_stages = 20;

std::optional<Placement> pinned_place(const Pins& pins, const ir::Value& temporary) {
  const auto found = pins.placements.find(temporary.name);
  return found != pins.placements.end() ? std::optional{found->second} : std::nullopt;
}

ir::Program recompute_up_to(double limit, const ir::Program& program, const Binding& binding,
                            const Pins& pins) {
  if (!program.has_stages()) {
    return program;
  }
  ir::Program rest = drop_plain_temporaries(recompute(
      program, binding.geometry(), [&](const ir::Value& temporary, double cost, int reads) {
        const std::optional<Placement> pinned = pinned_place(pins, temporary);
        return pinned ? pinned == Placement::recomputed : cost * (reads - 1) <= limit;
      }));
  for (const ir::Value& value : rest.values) {
    if (value.op == ir::Op::temporary && pinned_place(pins, value) == Placement::recomputed) {
      fail(
          "{}: {} cannot be recomputed, as that would not follow its boundary rule; it is exact "
          "only under ghost, or where all that it reads wraps",
          program.file, value.name);
    }
  }
  return rest;
}

/// By value: how many values that have been worked out are still to be used after it.
std::vector<int> count_live_values(const ir::Program& program) {
  std::vector<Id> last_uses(program.values.size());
  for (Id id = 0; id < last_uses.size(); ++id) {
    std::ranges::for_each(program[id].operands, [&](Id operand) { last_uses[operand] = id; });
  }
  std::vector<int> changes(last_uses.size());
  for (Id id = 0; id < last_uses.size(); ++id) {
    if (last_uses[id] > id && program[id].varies && program[id].op != ir::Op::field) {
      ++changes[id];
      --changes[last_uses[id]];
    }
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return changes;
}

/// Cuts a program into runs of values that cost up to `budget`, and at least half of that. Each
/// ends with a temporary, where the fewest values are live. Gives each value's run.
std::vector<int> cut_into_runs(const ir::Program& program, double budget) {
  const std::vector<int> live = count_live_values(program);
  std::vector<int> runs(live.size());
  const Id none = live.size();
  Id end = none;
  double cost = 0;
  double stages = 0;
  const auto share = [&] { return std::max(cost / budget, stages / max_stages); };
  for (Id id = 0; id < live.size(); ++id) {
    if (share() > 1 && end != none) {
      id = end + 1;
      end = none;
      runs[id] = 1;
      cost = stages = 0;
    }
    cost += program[id].varies ? ir::operation(program[id].op).cost : 0;
    stages += program[id].op == ir::Op::temporary ? 1 : 0;
    if (program[id].op == ir::Op::temporary && share() >= 0.5 &&
        (end == none || live[id] <= live[end])) {
      end = id;
    }
  }
  std::partial_sum(runs.begin(), runs.end(), runs.begin());
  return runs;
}

/// By value: whether it is a temporary that stays on the chip. Unless pinned, one does if it is
/// read at offsets only within its own run.
std::vector<bool> choose_on_chip(const ir::Program& program, const Pins& pins, double budget) {
  const std::vector<int> runs = cut_into_runs(program, budget);
  std::vector<bool> on_chip(program.values.size());
  for (Id id = 0; id < on_chip.size(); ++id) {
    const ir::Value& value = program[id];
    on_chip[id] = value.op == ir::Op::temporary && pinned_place(pins, value) != Placement::stored;
    if (const Id read = value.op == ir::Op::read ? value.operands[0] : id;
        runs[read] != runs[id] && !pinned_place(pins, program[read])) {
      on_chip[read] = false;
    }
  }
  return on_chip;
}

/// The multiply-adds of a sweep for each cell. Divisions count as multiplications by reciprocals
/// where they could be, so that spelling does not change the plan; the sweep may do a few more.
double count_sweep_operations(const ir::Program& group) {
  const ir::Program program = multiply_by_reciprocals(group);
  std::vector<Id> stored(program.stores.size());
  std::ranges::transform(program.stores, stored.begin(), &ir::Store::value);
  return count_operations(program, needed_by(program, stored, [](Id) { return false; }));
}

Schedule make_schedule(const ir::Program& program, const Binding& binding, const Axes& axes,
                       const Pins& pins, const std::vector<bool>& on_chip) {
  Schedule schedule = form_groups(program, binding, on_chip);
  for (Group& group : schedule.groups) {
    const Binding own = binding_of(group, binding, schedule.scratch);
    group.layouts = find_layouts(own, axes);
    if (group.is_at_points) {
      continue;
    }
    if (group.program.has_stages()) {
      group.march = std::make_shared<Fusion>(fuse_group(group.program, own, group.layouts));
      continue;
    }
    // Scratch arrays for a field with other strides may not come in packs.
    const bool is_pinned = pins.tiling && (pins.tiling->cells.x == 1 || group.layouts.width > 1);
    group.tiling = is_pinned ? *pins.tiling : choose_tiling(group.program, group.layouts);
    group.staging = choose_staging(group.program, group.layouts, group.tiling);
    group.rings = find_rings(group.program, group.layouts, group.tiling);
    group.operations = count_sweep_operations(group.program);
  }
  return schedule;
}

/// Why the schedule's marches cannot have its plan. Empty if they can.
std::string why_unusable(const Schedule& schedule) {
  std::string why_not =
      "no intermediate is left to keep on the chip; one that is needed beyond the grid under ghost "
      "is always recomputed";
  for (const Group& group : schedule.groups) {
    if (group.march) {
      why_not = MarchShape{*group.march, schedule.plan}.why_not;
      if (!why_not.empty()) {
        break;
      }
    }
  }
  return why_not;
}

/// A copy of `schedule` in which the sweeps that gain from marching are marched. Nothing if none
/// does.
std::optional<Schedule> with_marched_sweeps(Schedule schedule) {
  bool has_any = false;
  for (Group& group : schedule.groups) {
    if (const std::optional<Tiling> tiling =
            group.is_at_points ? std::nullopt
                               : choose_marched_tiling(group.program, group.layouts)) {
      group.tiling = *tiling;
      group.rings = find_rings(group.program, group.layouts, *tiling);
      has_any = true;
    }
  }
  return has_any ? std::optional{std::move(schedule)} : std::nullopt;
}

class StepPlanner {
 public:
  StepPlanner(const ir::Program& program, const Binding& binding, const Axes& axes,
              const Pins& pins)
      : program_{program}, binding_{binding}, axes_{axes}, pins_{pins} {}

  std::vector<Schedule> plan() && {
    const bool must_march =
        pins_.has_placement(Placement::on_chip) || (pins_.plan && uses_passes(*pins_.plan));
    const bool may_march = !pins_.plan || uses_passes(*pins_.plan);
    if (!must_march) {
      const ir::Program swept = recompute_up_to(max_recomputed_cost, program_, binding_, pins_);
      Schedule schedule =
          make_schedule(swept, binding_, axes_, pins_, std::vector<bool>(swept.values.size()));
      // The unmarched schedule stays, for a device with less shared memory.
      if (std::optional<Schedule> marched =
              pins_.tiling ? std::nullopt : with_marched_sweeps(schedule)) {
        timed_.emplace(model_.by_groups(*marched, binding_).value_or(0), std::move(*marched));
      }
      timed_.emplace(model_.by_groups(schedule, binding_).value_or(0), std::move(schedule));
    }
    if (may_march && (must_march || (program_.has_stages() && !pins_.tiling))) {
      const ir::Program marched = prepare_for_chip(program_, binding_, pins_);
      for (const double budget : march_budgets) {
        add_marches(
            make_schedule(marched, binding_, axes_, pins_, choose_on_chip(marched, pins_, budget)));
      }
    }
    if (timed_.empty()) {
      throw PlanError(program_.file,
                      pins_.plan ? fmt::format("the plan \"{}\"", to_string(*pins_.plan))
                                 : "the placement on_chip",
                      why_not_);
    }
    std::vector<Schedule> ranked;
    for (auto& [time, schedule] : timed_) {
      const auto is_equal = [&](const Schedule& other) {
        return uses_passes(other.plan) && other.plan == schedule.plan &&
               other.placements == schedule.placements;
      };
      if (std::ranges::none_of(ranked, is_equal)) {
        ranked.push_back(std::move(schedule));
      }
    }
    return ranked;
  }

 private:
  /// Adds a schedule of marches with its best tiling. A pinned one is added even if the model
  /// rejects it.
  void add_marches(Schedule schedule) {
    std::optional<std::pair<double, LoopPlan>> best;
    for (const LoopPlan& plan :
         pins_.plan ? with_tilings(*pins_.plan, program_) : pass_plans(program_, 1, 1)) {
      schedule.plan = plan;
      if (const std::string why_not = why_unusable(schedule); !why_not.empty()) {
        if (!is_why_not_known_) {
          why_not_ = why_not;
          is_why_not_known_ = true;
        }
        continue;
      }
      const double time =
          model_.by_groups(schedule, binding_, uncompiled_march_penalty).value_or(infinite_time);
      if (!best || time < best->first) {
        best = {time, plan};
      }
    }
    if (best &&
        (best->first < infinite_time || pins_.plan || pins_.has_placement(Placement::on_chip))) {
      schedule.plan = best->second;
      timed_.emplace(best->first, std::move(schedule));
    }
  }

  const ir::Program& program_;
  const Binding& binding_;
  const Axes& axes_;
  const Pins& pins_;
  const CostModel model_{};
  std::multimap<double, Schedule> timed_;
  std::string why_not_ = "sweeps keep nothing on the chip";
  bool is_why_not_known_ = false;
};

}  // namespace

ir::Program specialise(const ir::Program& text, const Binding& binding, const Axes& axes) {
  const auto elements_of = [](const std::vector<AnyArrayView>& arrays) {
    std::vector<Type> elements(arrays.size());
    std::ranges::transform(arrays, elements.begin(), &AnyArrayView::element);
    return elements;
  };
  ir::Program program = assign_types(
      text, {elements_of(binding.fields), elements_of(binding.series), elements_of(binding.points)},
      binding.is_double);
  for (const auto& [slot, scalar] : binding.device_scalars) {
    program.scalars[slot].element = ir::element_of(scalar.element());
  }
  program = order_long_sums(program, axes);
  if (program.has_stages()) {
    program = recompute_beyond_edges(program, binding.geometry());
    check_reads(program, binding.geometry());
  }
  program = drop_plain_temporaries(std::move(program));
  verify(program);
  return program;
}

ir::Program prepare_for_chip(const ir::Program& program, const Binding& binding, const Pins& pins) {
  return recompute_up_to(0, program, binding, pins);
}

std::vector<Schedule> plan_step(const ir::Program& program, const Binding& binding,
                                const Layouts& layouts, const Pins& pins) {
  if (pins.tiling) {
    check_tiling(*pins.tiling, layouts.width, program.rank);
  }
  if (pins.plan && (pins.plan->method == LoopMethod::graph ||
                    (uses_passes(*pins.plan) && pins.plan->depth != 1))) {
    fail("{}: the plan \"{}\" is for a time loop; one step takes sweeps, or a depth of 1",
         program.file, to_string(*pins.plan));
  }
  return StepPlanner{program, binding, layouts.axes, pins}.plan();
}

}  // namespace kiln::detail
