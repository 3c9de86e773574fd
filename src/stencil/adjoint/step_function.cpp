#include "stencil/adjoint/step_function.hpp"

#include <map>

#include "stencil/adjoint/within_grid.hpp"
#include "stencil/ir/builder.hpp"

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Op;

class FeedApplier {
 public:
  FeedApplier(const ir::Program& text, const Feed& feed) : text_{text} {
    for (const auto& [state, value] : feed) {
      value_of_.emplace(slot_of(state), slot_of(value));
      if (!feed.contains(value)) {
        state_of_source_.emplace(slot_of(value), slot_of(state));
      }
    }
  }

  ir::Program apply(const std::vector<int>& components, bool has_rim) && {
    std::vector<Id> places;
    for (ir::Value value : text_.values) {
      std::ranges::transform(value.operands, value.operands.begin(),
                             [&](Id old) { return places[old]; });
      if (value.op == Op::update && !has_rim && !builder_[value.operands[0]].is_scatter()) {
        value.operands[1] = value.operands[0];  // Nothing of the version before is kept.
      }
      places.push_back(value.op == Op::field ? before(value.slot, value.component)
                                             : builder_.add(std::move(value)));
    }
    for (const ir::Store& store : text_.stores) {
      written_.emplace(std::pair{store.field, store.component}, places[store.value]);
    }
    ir::Program& program = builder_.program;
    program.unused.clear();
    program.stores.clear();
    for (ir::Reduction& reduction : program.reductions) {
      std::ranges::transform(reduction.terms, reduction.terms.begin(),
                             [&](Id old) { return places[old]; });
    }
    for (ir::Row& row : program.rows) {
      row.value = places[row.value];
    }
    for (std::size_t slot = 0; slot < text_.fields.size(); ++slot) {
      const bool changes = value_of_.contains(slot) || (!text_.fields[slot].written.empty() &&
                                                        !state_of_source_.contains(slot));
      for (int component = 0; changes && component < components[slot]; ++component) {
        const Id value = after_feed(slot, component);
        program.stores.push_back({slot, component, value});
      }
    }
    return std::move(builder_).finish(std::identity{});
  }

 private:
  std::size_t slot_of(const std::string& name) const {
    return ir::slot_of(text_.fields, name).value_or(0);
  }

  Id before(std::size_t slot, int component) {
    const auto state = state_of_source_.find(slot);
    slot = state != state_of_source_.end() ? state->second : slot;
    return builder_.add(
        {.op = Op::field, .slot = slot, .component = component, .rule = text_.fields[slot].rule});
  }

  Id before_feed(std::size_t slot, int component) {
    const auto found = written_.find({slot, component});
    return found != written_.end() ? found->second : before(slot, component);
  }

  Id after_feed(std::size_t slot, int component) {
    const auto value = value_of_.find(slot);
    if (value == value_of_.end()) {
      return before_feed(slot, component);
    }
    const Id fed = before_feed(value->second, component);
    return state_of_source_.contains(value->second)
               ? fed
               : builder_.add({.op = Op::update,
                               .operands = {fed, before(slot, component)},
                               .slot = slot,
                               .component = component});
  }

  const ir::Program& text_;
  ir::Builder builder_{text_};
  std::map<std::size_t, std::size_t> value_of_;
  std::map<std::size_t, std::size_t> state_of_source_;
  std::map<std::pair<std::size_t, int>, Id> written_;
};

}  // namespace

void apply_feed(StepFunction& step, const Feed& feed, const std::vector<int>& components) {
  const ir::Program text = with_temporaries_in_grid(
      step.program, {step.box, step.grid, std::vector(components.size(), step.grid)});
  for (const auto& [state, value] : feed) {
    step.fed.insert(ir::slot_of(text.fields, state).value_or(0));
  }
  step.program = FeedApplier{text, feed}.apply(components, step.has_rim());
}

}  // namespace kiln::detail
