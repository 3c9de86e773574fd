#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "stencil/schedule/roles.hpp"

namespace kiln::detail {

/// One thing that a time loop launches; actions are the compiler's last level. An array is named by
/// a number: first the fields' bound arrays, by slot, and then the spare ones.
struct Action {
  enum class Kind : std::uint8_t {
    step,  ///< All the groups of one step.
    pass,
    copy_box,
    swap_box,
    copy_rim,
    save_rim,
    restore_rim
  };

  Kind kind;
  /// For a step or a pass, an array for each field. For a copy, one array each; a saved rim is
  /// named by its state.
  std::vector<std::size_t> from{};
  std::vector<std::size_t> to{};
  int steps = 0;  ///< The steps of a pass.

  bool operator==(const Action&) const = default;
};

using Actions = std::vector<Action>;

/// Tracks which array holds each field as steps rotate them, and lists the actions for that. It
/// launches nothing itself.
///
/// A state's rim is its cells outside the box, which must stay as they first were. So an array is
/// given a state's rim before it is read there, and the last copy of a rim is saved before it goes.
class Rotation {
 public:
  /// `reads_rim` is by field, and empty if there is no rim.
  Rotation(const Roles& roles, std::size_t field_count, std::vector<bool> reads_rim);

  /// Gives a chain one more array.
  void add_spare(std::size_t chain);

  /// Whether a state takes a source's value, and nothing changes that array as it is handed on.
  bool can_divert(std::size_t state) const;
  /// Makes the next step write `state` to `array`, which later steps leave alone. Needs
  /// `can_divert`.
  void divert(std::size_t state, std::size_t array);

  /// Lists one step. Afterwards, each state whose rim is read has that rim in its current array.
  void step(Actions& actions);
  /// Gives each state its rim in its current array.
  void restore_rims(Actions& actions);
  /// The action for a pass. Each chain must have twice as many arrays as states, and each state its
  /// rim.
  Action pass(int steps);
  /// Moves the fields that update themselves back to their bound arrays.
  void settle_in_place(Actions& actions);
  /// Moves each state back to its bound array. The caller may then change any cell.
  void settle(Actions& actions);
  /// As `settle`, but restores only the rims, for a caller who is about to replace all cells in the
  /// box and no others.
  void restart(Actions& actions);

  std::size_t array_of(std::size_t field) const { return state_.arrays[field]; }

  struct State {
    std::vector<std::size_t> arrays;  ///< By field.
    std::vector<std::size_t> rims;    ///< By array: the state whose rim it has, or `none`.
    std::vector<bool> is_saved;       ///< By field.

    auto operator<=>(const State&) const = default;
  };

  const State& state() const { return state_; }
  void set_state(State state) { state_ = std::move(state); }

 private:
  static constexpr std::size_t none = SIZE_MAX;

  /// An array of the chain that is not among `taken`, by preference `wanted`.
  std::size_t pick_free(std::size_t chain, const std::vector<std::size_t>& taken,
                        std::size_t wanted) const;
  std::vector<std::size_t> arrays_of_states(std::size_t chain) const;
  void give_rim(std::size_t state, Actions& actions);
  void ready_rims(Actions& actions);
  void forget_rims();

  const Roles& roles_;
  std::vector<bool> reads_rim_;
  std::vector<std::vector<std::size_t>> pools_;  ///< By chain.
  std::map<std::size_t, std::size_t> diverted_;  ///< By state.
  State state_;
};

}  // namespace kiln::detail
