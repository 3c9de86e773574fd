#include "stencil/schedule/next_state.hpp"

#include <algorithm>

#include "stencil/ir/builder.hpp"
#include "stencil/schedule/tables.hpp"
#include "stencil/transform/assign_types.hpp"
#include "stencil/transform/simplify.hpp"

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Op;

class StateBuilder {
 public:
  StateBuilder(const ir::Program& step, const Binding& binding, const Roles& roles)
      : step_{step}, binding_{binding}, roles_{roles} {}

  ir::Program build() && {
    ir::Program& program = builder_.program;
    program.stores.clear();
    program.rows.clear();
    for (const ir::Value& value : step_.values) {
      new_ids_.push_back(copy(value));
    }
    std::erase_if(program.reductions, [](const ir::Reduction& each) { return !each.series; });
    for (ir::Reduction& reduction : program.reductions) {
      std::ranges::transform(reduction.terms, reduction.terms.begin(),
                             [&](Id old) { return new_ids_[old]; });
    }
    for (const Roles::Chain& chain : roles_.chains) {
      for (std::size_t place = 0; place < chain.states.size(); ++place) {
        store(chain.states[place], chain.value_of(place));
      }
    }
    return drop_plain_temporaries(std::move(builder_).finish(std::identity{}));
  }

 private:
  Id in_box(Id id) const { return builder_[id].op == Op::update ? builder_[id].operands[0] : id; }

  Id copy(ir::Value value) {
    std::ranges::transform(value.operands, value.operands.begin(),
                           [&](Id old) { return new_ids_[old]; });
    if (table_of(value)) {
      value.operands[0] = in_box(value.operands[0]);
    }
    if (value.is_scatter()) {
      value.operands[1] = builder_.whole(0);
    } else if (value.op == Op::update && !roles_.is_state(value.slot) &&
               !step_.fields[value.slot].has_neighbours_read) {
      return value.operands[0];  // What its array holds outside the box would go unused.
    } else if (value.op == Op::update && builder_[value.operands[0]].is_scatter()) {
      value.operands[1] = first_of(value.slot, value.component);
    }
    const Id id = builder_.add(std::move(value));
    if (builder_[id].op == Op::gather && table_of(builder_[id])) {
      builder_.program.rows.push_back({ir::Row::no_series, 0, id});
    }
    return id;
  }

  std::size_t rule_of(std::size_t slot, int component) {
    const ir::Field& field = step_.fields[slot];
    return field.is_complex && component % 2 == 1 ? rule_of_imaginary(builder_.program, field.rule)
                                                  : field.rule;
  }

  Id first_of(std::size_t slot, int component) {
    return builder_.add(
        {.op = Op::field, .slot = slot, .component = component, .rule = rule_of(slot, component)});
  }

  Id last_of(std::size_t slot, int component) {
    const auto store = std::ranges::find_if(step_.stores, [&](const ir::Store& each) {
      return each.field == slot && each.component == component;
    });
    return store != step_.stores.end() ? new_ids_[store->value] : first_of(slot, component);
  }

  /// Gives `state` the last value of the field `source`.
  void store(std::size_t state, std::size_t source) {
    const ir::Field& field = step_.fields[state];
    const std::int64_t count =
        (field.components > 0 ? binding_.fields[state].shape()[step_.rank] : 1) *
        (field.is_complex ? 2 : 1);
    for (int component = 0; component < count; ++component) {
      Id next = last_of(source, component);
      if (source != state) {
        next = builder_.add({.op = Op::update,
                             .operands = {in_box(next), first_of(state, component)},
                             .slot = state,
                             .component = component,
                             .rule = rule_of(state, component)});
      }
      builder_.program.stores.push_back({state, component, next});
    }
  }

  const ir::Program& step_;
  const Binding& binding_;
  const Roles& roles_;
  ir::Builder builder_{step_};
  std::vector<Id> new_ids_;  ///< By the step's value.
};

}  // namespace

ir::Program state_to_state(const ir::Program& program, const Binding& binding, const Roles& roles) {
  return StateBuilder{program, binding, roles}.build();
}

}  // namespace kiln::detail
