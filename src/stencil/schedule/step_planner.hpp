#pragma once

#include <cstring>

#include "stencil/schedule/schedule.hpp"

namespace kiln::detail {

/// What the user has pinned.
struct Pins {
  std::optional<Tiling> tiling{};
  std::optional<LoopPlan> plan{};
  std::map<std::string, Placement> placements{};

  bool operator==(const Pins&) const = default;

  bool places(Placement placement) const {
    return std::ranges::any_of(placements,
                               [&](const auto& pair) { return pair.second == placement; });
  }
};

/// A plan cannot be used.
class PlanError : public ArgumentError {
 public:
  PlanError(const std::string& file, const std::string& subject, const std::string& cause)
      : ArgumentError{fmt::format("{}: {} cannot be used: {}", file, subject, cause)},
        start_of_cause_{std::strlen(what()) - cause.size()} {}

  std::string cause() const { return what() + start_of_cause_; }

 private:
  std::size_t start_of_cause_;
};

/// The passes that fit a text's program to its arrays, in their order. The temporaries that are
/// left are the intermediates. Throws `ArgumentError` if the arrays do not hold all that is read.
ir::Program specialise(const ir::Program& text, const Binding& binding, const Axes& axes);

/// Recomputes the intermediates that are not worth a place on the chip, or are pinned so.
ir::Program prepare_for_chip(const ir::Program& program, const Binding& binding, const Pins& pins);

/// The ways to take one step of a specialised program, from the likely fastest on. They suit any
/// device, but that a march may need more shared memory than it has. Throws `ArgumentError` if what
/// is pinned cannot work.
std::vector<Schedule> plan_step(const ir::Program& program, const Binding& binding,
                                const Layouts& layouts, const Pins& pins);

}  // namespace kiln::detail
