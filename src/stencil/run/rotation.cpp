#include "stencil/run/rotation.hpp"

#include <algorithm>
#include <numeric>

namespace kiln::detail {

Rotation::Rotation(const Roles& roles, std::size_t field_count, std::vector<bool> reads_rim)
    : roles_{roles}, reads_rim_{std::move(reads_rim)} {
  state_.arrays.resize(field_count);
  std::iota(state_.arrays.begin(), state_.arrays.end(), 0);
  state_.rims.resize(field_count);
  for (const Roles::Chain& chain : roles.chains) {
    pools_.push_back(chain.states);
    if (chain.source && !chain.is_source_shared) {
      pools_.back().push_back(*chain.source);
    }
  }
  forget_rims();
}

void Rotation::add_spare(std::size_t chain) {
  pools_[chain].push_back(state_.rims.size());
  state_.rims.push_back(none);
}

bool Rotation::can_divert(std::size_t state) const {
  const auto takes_another_rim = [&](std::size_t other) {
    return other != state && !reads_rim_.empty() && reads_rim_[other];
  };
  return !roles_.reads_rim_of_source &&
         std::ranges::any_of(roles_.chains, [&](const Roles::Chain& chain) {
           return chain.source && !chain.is_source_shared && chain.states.back() == state &&
                  std::ranges::none_of(chain.states, takes_another_rim);
         });
}

void Rotation::divert(std::size_t state, std::size_t array) {
  state_.rims.resize(std::max(state_.rims.size(), array + 1), none);
  diverted_[state] = array;
}

std::vector<std::size_t> Rotation::arrays_of_states(std::size_t chain) const {
  std::vector<std::size_t> arrays = roles_.chains[chain].states;
  std::ranges::transform(arrays, arrays.begin(),
                         [&](std::size_t state) { return array_of(state); });
  return arrays;
}

std::size_t Rotation::pick_free(std::size_t chain, const std::vector<std::size_t>& taken,
                                std::size_t wanted) const {
  const auto is_free = [&](std::size_t array) { return std::ranges::count(taken, array) == 0; };
  return wanted != none && is_free(wanted) ? wanted : *std::ranges::find_if(pools_[chain], is_free);
}

void Rotation::give_rim(std::size_t state, Actions& actions) {
  const std::size_t array = array_of(state);
  const std::size_t former = state_.rims[array];
  if (reads_rim_.empty() || former == state) {
    return;
  }
  if (former != none && std::ranges::count(state_.rims, former) == 1 && !state_.is_saved[former]) {
    actions.push_back({Action::Kind::save_rim, {array}, {former}});
    state_.is_saved[former] = true;
  }
  const auto holder =
      static_cast<std::size_t>(std::ranges::find(state_.rims, state) - state_.rims.begin());
  actions.push_back(holder < state_.rims.size()
                        ? Action{Action::Kind::copy_rim, {holder}, {array}}
                        : Action{Action::Kind::restore_rim, {state}, {array}});
  state_.rims[array] = state;
}

void Rotation::restore_rims(Actions& actions) {
  for (const Roles::Chain& chain : roles_.chains) {
    for (const std::size_t state : chain.states) {
      give_rim(state, actions);
    }
  }
}

void Rotation::ready_rims(Actions& actions) {
  for (const Roles::Chain& chain : roles_.chains) {
    for (const std::size_t state : chain.states) {
      if (!reads_rim_.empty() && reads_rim_[state]) {
        give_rim(state, actions);
      }
    }
  }
}

void Rotation::step(Actions& actions) {
  ready_rims(actions);
  std::vector<std::size_t> arrays = state_.arrays;
  for (std::size_t index = 0; index < pools_.size(); ++index) {
    const Roles::Chain& chain = roles_.chains[index];
    if (const auto diverted = diverted_.extract(chain.states.back()); diverted && chain.source) {
      arrays[*chain.source] = diverted.mapped();
    } else if (chain.source) {
      arrays[*chain.source] = chain.is_source_shared
                                  ? array_of(chain.states.front())
                                  : pick_free(index, arrays_of_states(index), chain.states.back());
    }
    for (std::size_t place = 0; place < chain.states.size(); ++place) {
      state_.arrays[chain.states[place]] = arrays[chain.value_of(place)];
    }
  }
  actions.push_back({Action::Kind::step, std::move(arrays)});
  roles_.reads_rim_of_source ? settle(actions) : ready_rims(actions);
}

Action Rotation::pass(int steps) {
  Action action{Action::Kind::pass, state_.arrays, state_.arrays, steps};
  for (std::size_t chain = 0; chain < pools_.size(); ++chain) {
    std::vector<std::size_t> taken = arrays_of_states(chain);
    const std::vector<std::size_t> before = taken;
    const auto is_away = [&](std::size_t state) { return std::ranges::count(before, state) == 0; };
    std::ranges::copy_if(roles_.chains[chain].states, std::back_inserter(taken), is_away);
    for (const std::size_t state : roles_.chains[chain].states) {
      action.to[state] = is_away(state) ? state : taken.emplace_back(pick_free(chain, taken, none));
      state_.rims[action.to[state]] = state;
    }
  }
  state_.arrays = action.to;
  return action;
}

void Rotation::settle_in_place(Actions& actions) {
  for (const Roles::Chain& chain : roles_.chains) {
    if (const std::size_t state = chain.states.front();
        chain.is_in_place && array_of(state) != state) {
      actions.push_back({Action::Kind::copy_box, {array_of(state)}, {state}});
      state_.arrays[state] = state;
    }
  }
}

void Rotation::settle(Actions& actions) {
  for (const Roles::Chain& chain : roles_.chains) {
    const auto occupant_of = [&](std::size_t array) {
      return std::ranges::find(chain.states, array,
                               [&](std::size_t state) { return array_of(state); });
    };
    const auto priority = [&](std::size_t state) {
      return array_of(state) == state ? 0 : occupant_of(state) == chain.states.end() ? 2 : 1;
    };
    for (std::size_t state = 0;
         priority(state = std::ranges::max(chain.states, {}, priority)) > 0;) {
      const auto occupant = occupant_of(state);
      actions.push_back(
          {occupant == chain.states.end() ? Action::Kind::copy_box : Action::Kind::swap_box,
           {array_of(state)},
           {state}});
      if (occupant != chain.states.end()) {
        state_.arrays[*occupant] = array_of(state);
      }
      state_.arrays[state] = state;
    }
  }
  restore_rims(actions);
  forget_rims();
}

void Rotation::restart(Actions& actions) {
  std::iota(state_.arrays.begin(), state_.arrays.end(), 0);
  restore_rims(actions);
}

void Rotation::forget_rims() {
  state_.is_saved.assign(state_.arrays.size(), false);
  std::ranges::fill(state_.rims, none);
  for (const Roles::Chain& chain : roles_.chains) {
    for (const std::size_t state : chain.states) {
      state_.rims[state] = state;
    }
  }
}

}  // namespace kiln::detail
