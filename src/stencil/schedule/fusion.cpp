#include "stencil/schedule/fusion.hpp"

#include <algorithm>

#include "stencil/schedule/next_state.hpp"
#include "stencil/schedule/tiling.hpp"
#include "stencil/transform/recompute.hpp"
#include "stencil/transform/simplify.hpp"

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Op;

constexpr int max_fused_reach = 8;
/// A larger kernel would take many seconds to compile, and overflow the instruction cache.
constexpr std::size_t max_fused_values = 4000;
/// A sum through temporaries is taken as one sum if it has no more terms than a box of 3 x 3 x 3.
constexpr std::size_t max_expanded_terms = 27;

/// The first version of each store's field.
std::vector<Id> states_of(const ir::Program& program) {
  std::vector<Id> states;
  for (const ir::Store& store : program.stores) {
    Id version = store.value;
    while (program[version].op == Op::update) {
      version = program[version].operands[1];
    }
    states.push_back(version);
  }
  return states;
}

bool can_be_buffered(const Fusion& fusion, std::size_t field) {
  const Extents& strides = fusion.binding.fields[field].strides();
  return fusion.program.fields[field].element == fusion.program.real() &&
         fusion.layouts.fields[field].lanes == 1 &&
         std::equal(strides.begin(), strides.begin() + fusion.program.rank,
                    fusion.binding.fields[fusion.reference_field].strides().begin());
}

bool can_buffer_outputs(const Fusion& fusion) {
  return std::ranges::all_of(
      std::span{fusion.program.stores}.first(fusion.outputs),
      [&](const ir::Store& store) { return can_be_buffered(fusion, store.field); });
}

/// Moves the fields that can be buffered to the front, and returns their count.
std::size_t sort_buffered_first(const Fusion& fusion, std::vector<Id>& fields) {
  return fields.size() - std::ranges::stable_partition(fields, [&](Id id) {
                           return can_be_buffered(fusion, fusion.program[id].slot);
                         }).size();
}

std::vector<Id> find_z_invariant(const Fusion& fusion) {
  const ir::Program& program = fusion.program;
  const std::size_t z = fusion.layouts.axes[program.rank - 1];
  std::vector<Id> z_invariant;
  for (Id id = 0; id < program.values.size(); ++id) {
    if (const ir::Value& value = program[id]; value.op == Op::field &&
                                              !program.fields[value.slot].has_neighbours_read &&
                                              fusion.binding.fields[value.slot].strides()[z] == 0) {
      z_invariant.push_back(id);
    }
  }
  return z_invariant;
}

/// Stores each real field that is only read, as if it were a state that stays the same.
void hand_on_coefficients(Fusion& fusion) {
  ir::Program& program = fusion.program;
  const std::vector<Id> states = states_of(program);
  std::vector<Id> coefficients;
  for (Id id = 0; id < program.values.size(); ++id) {
    const ir::Value& value = program[id];
    if (value.op == Op::field && value.type == ir::ValueType::real &&
        program.fields[value.slot].written.empty() && std::ranges::count(states, id) == 0 &&
        std::ranges::count(fusion.z_invariant, id) == 0) {
      coefficients.push_back(id);
    }
  }
  const std::size_t buffered = sort_buffered_first(fusion, coefficients);
  fusion.buffered_inputs += fusion.buffered_inputs > 0 ? buffered : 0;
  for (const Id id : coefficients) {
    program.stores.push_back({program[id].slot, program[id].component, id});
  }
}

std::optional<WeightedSum> as_weighted_sum(const ir::Program& program) {
  if (program.stores.size() != 1 || program[program.stores[0].value].op != Op::update ||
      !program.reductions.empty() || !PointOps{program, states_of(program)}.stages.empty()) {
    return std::nullopt;
  }
  const std::vector<Id>& operands = program[program.stores[0].value].operands;
  Id sum = operands[0];
  while (program[sum].is_scatter()) {
    sum = program[sum].operands[0];
  }
  return program[operands[1]].op == Op::field ? WeightedSum::of(program, sum, operands[1])
                                              : std::nullopt;
}

/// The rules of all that is read along an axis. A `ghost` side asks nothing of a march.
std::set<Boundary> sides_along(const ir::Program& program, std::size_t axis) {
  std::set<Boundary> sides;
  for (const ir::Value& value : program.values) {
    if (value.offset[axis] != 0) {
      const AxisBoundary& rule = program.rule_of(value.operands[0])[axis];
      sides.insert({rule.low, rule.high});
    }
  }
  sides.erase(Boundary::ghost);
  return sides;
}

std::string why_not_for_arrays(const Fusion& fusion) {
  const ir::Program& program = fusion.program;
  for (const AnyArrayView& array : fusion.binding.fields) {
    if (!std::equal(fusion.binding.grid.begin(), fusion.binding.grid.end(),
                    array.shape().begin())) {
      return "the arrays differ in shape";
    }
  }
  if (fusion.is_loop && program.stores.empty()) {
    return "it has no state";
  }
  if (!fusion.is_loop && !program.reductions.empty()) {
    return "a reduction would have to share a kernel with an intermediate on the chip";
  }
  for (const ir::Store& store : program.stores) {
    const Layouts::Field& layout = fusion.layouts.fields[store.field];
    const auto is_of_cell = [&](const ir::Store& other) {
      return other.field == store.field &&
             layout.place_of(other.component).first == layout.place_of(store.component).first;
    };
    if (layout.lanes > 1 && std::ranges::count_if(program.stores, is_of_cell) < layout.lanes) {
      return fmt::format("one kernel would write only a part of each cell of {}",
                         program.fields[store.field].name);
    }
  }
  return program.values.size() > max_fused_values
             ? fmt::format("one kernel would have more than {} terms and operators",
                           max_fused_values)
             : "";
}

std::string why_not_along(const Fusion& fusion, std::size_t axis) {
  const auto [before, after] = reach_along(fusion.program, axis);
  const Reach halo = fusion.marching.halo[place_in(fusion.marching.axes, axis)];
  const std::int64_t extent = fusion.binding.grid[axis];
  if (fusion.wraps[axis] && sides_along(fusion.program, axis).size() > 1) {
    return "an axis wraps on one side only, or for some names only";
  }
  if (std::max(before, after) > max_fused_reach) {
    return fmt::format("the stencil reaches further than {} cells", max_fused_reach);
  }
  if (std::ranges::any_of(fusion.marching.queues,
                          [](const March::Queue& queue) { return queue.ages > max_age; })) {
    return fmt::format("a stage would be kept for more than {} planes", max_age);
  }
  return extent <= 2 * std::max({before, after, halo.before, halo.after, 1}) || extent >= 1 << 29
             ? "an axis is shorter than the stencil is wide, or has 2^29 cells"
             : "";
}

void arrange(Fusion& fusion) {
  const ir::Program& program = fusion.program;
  for (Id id = 0; id < program.values.size(); ++id) {
    if (program[id].op == Op::field && std::ranges::count(fusion.inputs, id) == 0 &&
        std::ranges::count(fusion.z_invariant, id) == 0 &&
        std::ranges::count(fusion.reloaded, program[id].slot) == 0) {
      fusion.reloaded.push_back(program[id].slot);
    }
  }
  std::ranges::sort(fusion.reloaded);
  fusion.point_ops = {program, fusion.inputs};
  const MarchRoles roles{fusion.inputs, fusion.z_invariant, fusion.point_ops.stages};
  Axes axes = fusion.layouts.axes;
  if (program.rank < 3) {
    fusion.resident = arrange_march(program, roles, axes);
  }
  if (program.rank == 2) {
    std::swap(axes[1], axes[2]);
  }
  fusion.marching_for_costs = fusion.marching = arrange_march(program, roles, axes);
  for (const March::Queue& queue : fusion.marching.queues) {
    if (program[queue.value].needs_128_bits() && fusion.why_not.empty()) {
      fusion.why_not = "an intermediate that is made from a uint64 would be kept on the chip";
    }
  }
  for (std::size_t axis = 0; axis < program.rank && fusion.why_not.empty(); ++axis) {
    const std::set<Boundary> sides = sides_along(program, axis);
    fusion.wraps[axis] =
        sides.empty() ? ir::wraps(program.rules[0][axis]) : sides.contains(Boundary::wrap);
    fusion.why_not = why_not_along(fusion, axis);
  }
}

}  // namespace

std::set<std::size_t> Fusion::read_directly() const {
  std::set<std::size_t> fields(reloaded.begin(), reloaded.end());
  for (const Id input : std::span{inputs}.subspan(buffered_inputs)) {
    fields.insert(program[input].slot);
  }
  std::ranges::for_each(z_invariant, [&](Id id) { fields.insert(program[id].slot); });
  return fields;
}

std::set<std::size_t> Fusion::written_directly() const {
  std::set<std::size_t> fields;
  for (const ir::Store& store :
       std::span{program.stores}.subspan(buffered_outputs, outputs - buffered_outputs)) {
    fields.insert(store.field);
  }
  return fields;
}

Fusion fuse_steps(const ir::Program& program, const Binding& binding, const Layouts& layouts,
                  const Roles& roles, const FusionOptions& options) {
  Fusion fusion{state_to_state(program, binding, roles), binding, layouts, true};
  fusion.why_not = roles.why_not.empty() ? why_not_for_arrays(fusion) : roles.why_not;
  if (!fusion.why_not.empty()) {
    return fusion;
  }
  if (options.expands_sums && fusion.program.has_stages()) {
    const ir::Program flat = drop_plain_temporaries(
        recompute(fusion.program, binding.geometry(), [](const ir::Value&, double cost, int reads) {
          return cost * reads <= 4 * max_expanded_terms;
        }));
    const std::optional<WeightedSum> sum = as_weighted_sum(flat);
    fusion.program = sum && sum->offsets().size() <= max_expanded_terms ? flat : fusion.program;
  }
  fusion.program = multiply_by_reciprocals(fusion.program);
  fusion.sum = as_weighted_sum(fusion.program);
  fusion.outputs = fusion.program.stores.size();
  fusion.reference_field = fusion.program.stores[0].field;
  fusion.buffered_inputs = fusion.buffered_outputs =
      can_buffer_outputs(fusion) ? fusion.outputs : 0;
  if (fusion.buffered_outputs == 0 && roles.has_uneven_components) {
    fusion.why_not = "the arrays of a state differ in their strides";
    return fusion;
  }
  fusion.z_invariant = find_z_invariant(fusion);
  if (options.carries_coefficients) {
    hand_on_coefficients(fusion);
  }
  verify(fusion.program);
  fusion.inputs = states_of(fusion.program);
  arrange(fusion);
  if (fusion.sum && fusion.why_not.empty()) {
    fusion.resident.operations = fusion.marching.operations =
        static_cast<double>(fusion.sum->offsets().size());
    fusion.marching_for_costs =
        with_running_sums(fusion.marching, fusion.program, fusion.sum->offsets());
    fusion.marching =
        fusion.sum->can_be_reordered(fusion.program) ? fusion.marching_for_costs : fusion.marching;
  }
  return fusion;
}

Fusion fuse_group(const ir::Program& program, const Binding& binding, const Layouts& layouts) {
  Fusion fusion{program, binding, layouts, false, {}, program.stores.size()};
  fusion.why_not = why_not_for_arrays(fusion);
  for (Id id = 0; id < program.values.size(); ++id) {
    if (const ir::Value& value = program[id];
        value.op == Op::field && program.fields[value.slot].has_neighbours_read) {
      fusion.inputs.push_back(id);
    }
  }
  if (fusion.why_not.empty()) {
    fusion.reference_field = program.stores[0].field;
    fusion.buffered_inputs = sort_buffered_first(fusion, fusion.inputs);
    fusion.buffered_outputs = can_buffer_outputs(fusion) ? fusion.outputs : 0;
    arrange(fusion);
  }
  return fusion;
}

}  // namespace kiln::detail
