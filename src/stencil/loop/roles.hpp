#pragma once

#include <optional>
#include <vector>

#include "stencil/binding.hpp"

namespace kiln::detail {

/// What a feed makes of a stencil's fields. Fields are named by their slots.
struct Roles {
  /// Fields that hand their arrays on to each other.
  struct Chain {
    /// Each takes the value of the next, and the last that of `source`.
    std::vector<std::size_t> states;
    /// A written field that is no state. Nothing if the last state takes the first's value.
    std::optional<std::size_t> source;
    bool is_source_shared = false;  ///< Whether it is bound to the first state's array.

    std::size_t value_of(std::size_t index) const {
      return index + 1 < states.size() ? states[index + 1] : source.value_or(states.front());
    }
  };

  std::vector<Chain> chains;
  /// Whether a field outside the chains is written; and whether such a one is also read before.
  bool has_outputs = false;
  bool has_accumulators = false;
};

/// Throws `ArgumentError`.
Roles assign_roles(const Analysis& analysis, const Binding& binding, const Feed& feed);

bool is_same_array(const AnyArrayView& left, const AnyArrayView& right);

}  // namespace kiln::detail
