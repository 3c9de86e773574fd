#include "stencil/schedule/roles.hpp"

#include <algorithm>
#include <map>

#include "runtime/overlap.hpp"
#include "stencil/front/bind_series.hpp"
#include "stencil/front/broadcast.hpp"
#include "support/fail.hpp"

namespace kiln::detail {
namespace {

class Assigner {
 public:
  Assigner(const ir::Program& program, const Binding& binding)
      : program_{program}, binding_{binding} {}

  Roles assign(const Feed& feed, bool repeats) && {
    for (const auto& [state, value] : feed) {
      add(field_named(state), field_named(value));
    }
    for (const auto& [state, value] : value_of_) {
      check_pair(fields_[state], fields_[value]);
    }
    for (const bool wants_cycles : {false, true}) {
      for (const auto& [state, value] : value_of_) {
        if (!is_chained_[state] && (wants_cycles || !taker_of_.contains(state))) {
          add_chain(state);
        }
      }
    }
    check_overlaps();
    for (std::size_t slot = 0; slot < fields_.size(); ++slot) {
      if (const ir::Field& field = fields_[slot]; !field.written.empty() && !is_chained_[slot]) {
        const bool is_state = is_read_first(program_, field);
        roles_.steps_differ |= is_state;
        add_unfed(slot, is_state);
      }
    }
    roles_.steps_differ |= !feed.empty() || program_.counts_steps();
    if (repeats && !roles_.steps_differ) {
      refuse("is empty and no field is updated in place, so every step would be the same");
    }
    return std::move(roles_);
  }

 private:
  template <class... Arguments>
  [[noreturn]] void refuse(fmt::format_string<Arguments...> format,
                           Arguments&&... arguments) const {
    fail("{}: the feed {}", program_.file,
         fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  const AnyArrayView& array(std::size_t slot) const { return binding_.fields[slot]; }

  std::size_t slot_of(const ir::Field& field) const {
    return static_cast<std::size_t>(&field - fields_.data());
  }

  const ir::Field& field_named(const std::string& name) const {
    const std::optional<std::size_t> slot = ir::slot_of(fields_, name);
    if (!slot) {
      refuse("names {}, which is no field", name);
    }
    return fields_[*slot];
  }

  void add(const ir::Field& state, const ir::Field& value) {
    value_of_.emplace(slot_of(state), slot_of(value));
    if (const auto [other, fresh] = taker_of_.emplace(slot_of(value), slot_of(state)); !fresh) {
      refuse("gives {} to both {} and {}; write it to two fields", value.name,
             fields_[other->second].name, state.name);
    }
  }

  void check_pair(const ir::Field& state, const ir::Field& value) {
    const AnyArrayView& to = array(slot_of(state));
    const AnyArrayView& from = array(slot_of(value));
    const bool is_source = !value_of_.contains(slot_of(value));
    if (is_source && value.written.empty()) {
      refuse(
          "gives {0} the value of {1}, which no step changes. It says what each state becomes, as "
          "in {{\"u\": \"next\"}}",
          state.name, value.name);
    }
    if (is_source && is_read_first(program_, value)) {
      refuse("does not say what {} becomes, though the text reads it before it writes it",
             value.name);
    }
    if (to.shape() != from.shape() || to.element().kind != from.element().kind ||
        to.element().size != from.element().size) {
      refuse("gives {} the value of {}, but their arrays are {} {} and {} {}", state.name,
             value.name, to_string(to_user_order(to, binding_).shape()), to_string(to.element()),
             to_string(to_user_order(from, binding_).shape()), to_string(from.element()));
    }
    roles_.has_uneven_components |=
        state.components > 0 && to.strides()[program_.rank] != from.strides()[program_.rank];
    if (!std::equal(to.strides().begin(), to.strides().begin() + program_.rank,
                    from.strides().begin())) {
      roles_.why_not = fmt::format("{} and {} differ in their strides", state.name, value.name);
    }
    for (const auto& [slot, scalar] : binding_.device_scalars) {
      if (may_overlap(to, scalar)) {
        refuse("changes {}, whose array holds the scalar {}", state.name,
               program_.scalars[slot].name);
      }
    }
    if (overlaps_series_or_points(to, binding_)) {
      refuse("changes {}, whose array holds a series or points", state.name);
    }
    if (to.is_read_only() || may_overlap_itself(to)) {
      refuse("changes {}, but its array is read-only, or its cells share elements", state.name);
    }
    if (value.components > 0 && !value.written.empty() &&
        std::ssize(value.written) != from.shape()[program_.rank]) {
      refuse("gives {} the value of {}, but only {} of its {} components are written", state.name,
             value.name, value.written.size(), from.shape()[program_.rank]);
    }
  }

  void add_chain(std::size_t field) {
    Roles::Chain& chain = roles_.chains.emplace_back();
    for (; !is_chained_[field] && value_of_.contains(field); field = value_of_.at(field)) {
      is_chained_[field] = true;
      chain.states.push_back(field);
    }
    if (!is_chained_[field]) {
      is_chained_[field] = true;
      chain.source = field;
      chain.is_source_shared = is_same_array(array(field), array(chain.states.front()));
      if (fields_[field].has_neighbours_read &&
          binding_.box !=
              Box{std::vector<std::int64_t>(program_.rank), binding_.geometry().shapes[field]}) {
        roles_.reads_rim_of_source = true;
        roles_.why_not =
            fmt::format("{} feeds a state, and is read outside the box", fields_[field].name);
      }
    }
  }

  /// Gives its role to a written field that the feed does not name.
  void add_unfed(std::size_t slot, bool is_state) {
    const auto overlaps = [&](const AnyArrayView& other) {
      return may_overlap(array(slot), other);
    };
    if (std::ranges::count_if(binding_.fields, overlaps) > 1) {
      roles_.why_not = fmt::format("{} shares its array with another field", fields_[slot].name);
    } else if (is_state) {
      roles_.chains.push_back({.states = {slot}, .source = {}, .is_in_place = true});
      return;
    }
    roles_.has_outputs = true;
  }

  // Every array of a chain is written sooner or later, so none may overlap another field's.
  void check_overlaps() const {
    const auto is_allowed = [&](std::size_t source, std::size_t state) {
      return std::ranges::any_of(roles_.chains, [&](const Roles::Chain& chain) {
        return chain.is_source_shared && chain.source == source && chain.states.front() == state;
      });
    };
    for (std::size_t one = 0; one < fields_.size(); ++one) {
      for (std::size_t other = 0; other < one; ++other) {
        if ((is_chained_[one] || is_chained_[other]) && may_overlap(array(one), array(other)) &&
            !is_allowed(one, other) && !is_allowed(other, one)) {
          refuse("needs {} and {} to have arrays of their own", fields_[other].name,
                 fields_[one].name);
        }
      }
    }
  }

  const ir::Program& program_;
  const Binding& binding_;
  const std::vector<ir::Field>& fields_ = program_.fields;
  std::map<std::size_t, std::size_t> value_of_;
  std::map<std::size_t, std::size_t> taker_of_;
  std::vector<bool> is_chained_ = std::vector<bool>(fields_.size());
  Roles roles_;
};

}  // namespace

bool is_read_first(const ir::Program& program, const ir::Field& field) {
  const auto is_old = [&](ir::Id id) {
    return program[id].op == ir::Op::field && &program.fields[program[id].slot] == &field;
  };
  return std::ranges::any_of(program.results(), is_old) ||
         std::ranges::any_of(program.values, [&](const ir::Value& value) {
           return value.op == ir::Op::update ? is_old(value.operands[0])
                                             : std::ranges::any_of(value.operands, is_old);
         });
}

bool Roles::is_state(std::size_t field) const {
  return std::ranges::any_of(
      chains, [&](const Chain& chain) { return std::ranges::count(chain.states, field) > 0; });
}

std::map<std::size_t, std::size_t> Roles::rims() const {
  std::map<std::size_t, std::size_t> states;
  for (const Chain& chain : chains) {
    if (chain.source) {
      states.emplace(*chain.source, chain.states.back());
    }
  }
  return states;
}

Roles assign_roles(const ir::Program& program, const Binding& binding, const Feed& feed,
                   bool repeats) {
  return Assigner{program, binding}.assign(feed, repeats);
}

}  // namespace kiln::detail
