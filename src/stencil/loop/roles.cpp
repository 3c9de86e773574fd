#include "stencil/loop/roles.hpp"

#include <algorithm>
#include <map>

#include "runtime/overlap.hpp"
#include "support/fail.hpp"

namespace kiln::detail {
namespace {

/// Whether a step sees what the field held before it.
bool is_read_first(const Analysis& analysis, const Symbol& field) {
  std::set<int> written;
  const auto is_old = [&](const Node& node) {
    return node.kind == Node::Kind::field && node.text == field.name &&
           !written.contains(node.component.value_or(0));
  };
  for (const Statement& statement : analysis.syntax.statements) {
    const auto nodes = std::span{analysis.syntax.nodes}.subspan(
        statement.first_node, statement.value + 1 - statement.first_node);
    if (std::ranges::any_of(nodes, is_old) ||
        (statement.assignment == "+=" && is_old(statement.target))) {
      return true;
    }
    if (statement.target.text == field.name) {
      written.insert(statement.target.component.value_or(0));
    }
  }
  return false;
}

class Assigner {
 public:
  Assigner(const Analysis& analysis, const Binding& binding)
      : analysis_{analysis}, binding_{binding}, fields_{analysis.all(Symbol::Role::field)} {}

  Roles assign(const Feed& feed) && {
    for (const auto& [state, value] : feed) {
      add(field_named(state), field_named(value));
    }
    for (const auto& [state, value] : value_of_) {
      check_pair(*fields_[state], *fields_[value]);
    }
    for (const bool wants_cycles : {false, true}) {
      for (const auto& [state, value] : value_of_) {
        if (!is_chained_[state] && (wants_cycles || !taker_of_.contains(state))) {
          add_chain(state);
        }
      }
    }
    for (const Symbol* field : fields_) {
      if (!field->written.empty() && !is_chained_[field->slot]) {
        roles_.has_outputs = true;
        roles_.has_accumulators = roles_.has_accumulators || is_read_first(analysis_, *field);
      }
    }
    check_overlaps();
    if (feed.empty() && !roles_.has_accumulators) {
      refuse("is empty, so every step would be the same");
    }
    return std::move(roles_);
  }

 private:
  template <class... Arguments>
  [[noreturn]] void refuse(fmt::format_string<Arguments...> format,
                           Arguments&&... arguments) const {
    fail("{}: the feed {}", analysis_.file,
         fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  const AnyArrayView& array(std::size_t slot) const { return binding_.fields[slot]; }

  const Symbol& field_named(const std::string& name) const {
    const Symbol* const symbol = analysis_.find(name);
    if (symbol == nullptr || symbol->role != Symbol::Role::field) {
      refuse("names {}, which is no field", name);
    }
    return *symbol;
  }

  void add(const Symbol& state, const Symbol& value) {
    value_of_.emplace(state.slot, value.slot);
    if (const auto [other, fresh] = taker_of_.emplace(value.slot, state.slot); !fresh) {
      refuse("gives {} to both {} and {}; write it to two fields", value.name,
             fields_[other->second]->name, state.name);
    }
  }

  void check_pair(const Symbol& state, const Symbol& value) const {
    const AnyArrayView& to = array(state.slot);
    const AnyArrayView& from = array(value.slot);
    const bool is_source = !value_of_.contains(value.slot);
    if (is_source && value.written.empty()) {
      refuse(
          "gives {0} the value of {1}, which no step changes. It says what each state becomes, as "
          "in {{\"u\": \"next\"}}",
          state.name, value.name);
    }
    if (is_source && is_read_first(analysis_, value)) {
      refuse("does not say what {} becomes, though the text reads it before it writes it",
             value.name);
    }
    if (to.shape() != from.shape() || to.element().kind != from.element().kind ||
        to.element().size != from.element().size) {
      refuse("gives {} the value of {}, but their arrays are {} {} and {} {}", state.name,
             value.name, to_string(to.shape()), to_string(to.element()), to_string(from.shape()),
             to_string(from.element()));
    }
    if (to.is_read_only() || may_overlap_itself(to)) {
      refuse("changes {}, but its array is read-only, or its cells share elements", state.name);
    }
    if (value.components > 0 && !value.written.empty() &&
        std::ssize(value.written) != from.shape()[analysis_.rank]) {
      refuse("gives {} the value of {}, but only {} of its {} components are written", state.name,
             value.name, value.written.size(), from.shape()[analysis_.rank]);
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
    }
  }

  // Every array of a chain comes to be written.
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
          refuse("needs {} and {} to have arrays of their own", fields_[other]->name,
                 fields_[one]->name);
        }
      }
    }
  }

  const Analysis& analysis_;
  const Binding& binding_;
  std::vector<const Symbol*> fields_;
  std::map<std::size_t, std::size_t> value_of_;
  std::map<std::size_t, std::size_t> taker_of_;
  std::vector<bool> is_chained_ = std::vector<bool>(fields_.size());
  Roles roles_;
};

}  // namespace

bool is_same_array(const AnyArrayView& left, const AnyArrayView& right) {
  return left.address() == right.address() && left.shape() == right.shape() &&
         left.strides() == right.strides() && left.element().size == right.element().size;
}

Roles assign_roles(const Analysis& analysis, const Binding& binding, const Feed& feed) {
  return Assigner{analysis, binding}.assign(feed);
}

}  // namespace kiln::detail
