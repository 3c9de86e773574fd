#pragma once

#include <optional>
#include <vector>

#include "stencil/front/binding.hpp"

namespace kiln::detail {

/// The roles that a feed gives a stencil's fields in a time loop. Fields are named by their slots.
struct Roles {
  /// Fields that hand their arrays on to each other after each step. The feed {previous: u, u:
  /// next} makes one chain, with the states `previous` and `u`, and the source `next`.
  struct Chain {
    /// Each state takes the value of the next, and the last state that of `source`.
    std::vector<std::size_t> states;
    /// A written field that is no state. Nothing if the last state takes the first's value.
    std::optional<std::size_t> source;
    bool is_source_shared = false;  ///< Whether the source is bound to the first state's array.
    /// Whether the chain is one field that updates itself, with no feed.
    bool is_in_place = false;

    std::size_t value_of(std::size_t index) const {
      return index + 1 < states.size() ? states[index + 1] : source.value_or(states.front());
    }
  };

  bool is_state(std::size_t field) const;
  /// Maps each source to the state that it feeds, and whose rim it shares; see `Binding::rims`.
  std::map<std::size_t, std::size_t> rims() const;

  std::vector<Chain> chains;
  bool steps_differ = false;
  bool has_outputs = false;  ///< Whether a field outside the chains is written.
  /// Whether a source is read outside the box, so that it must keep its own array.
  bool reads_rim_of_source = false;
  /// Whether a chain's arrays differ in their component stride.
  bool has_uneven_components = false;
  std::string why_not;  ///< Why these roles keep steps from being fused. Empty if they do not.
};

/// Whether a step sees what a field held in the box before it.
bool is_read_first(const ir::Program& program, const ir::Field& field);

/// Throws `ArgumentError` if the feed does not suit the arguments, or if the step `repeats` and
/// would do the same each time.
Roles assign_roles(const ir::Program& program, const Binding& binding, const Feed& feed,
                   bool repeats = true);

}  // namespace kiln::detail
