#pragma once

#include <cstring>

#include "stencil/schedule/schedule.hpp"

namespace kiln::detail {

/// The choices that the user has made for the planner.
struct Pins {
  std::optional<Tiling> tiling{};
  std::optional<LoopPlan> plan{};
  std::map<std::string, Placement> placements{};

  bool operator==(const Pins&) const = default;

  bool has_placement(Placement placement) const {
    return std::ranges::any_of(placements,
                               [&](const auto& pair) { return pair.second == placement; });
  }
};

/// Thrown when a plan cannot be used, with the reason apart for planners that try another.
class PlanError : public ArgumentError {
 public:
  PlanError(const std::string& file, const std::string& subject, const std::string& why_not)
      : ArgumentError{fmt::format("{}: {} cannot be used: {}", file, subject, why_not)},
        start_of_why_not_{std::strlen(what()) - why_not.size()} {}

  std::string why_not() const { return what() + start_of_why_not_; }

 private:
  std::size_t start_of_why_not_;
};

/// Runs the transforms that fit a text's program to its arrays. The temporaries that are left are
/// the intermediates. Throws `ArgumentError` if the arrays do not hold all that is read.
ir::Program specialise(const ir::Program& text, const Binding& binding, const Axes& axes);

/// Recomputes the intermediates that are not worth a place on the chip, or are pinned so.
ir::Program prepare_for_chip(const ir::Program& program, const Binding& binding, const Pins& pins);

/// The schedules for one step of a specialised program, from the likely fastest on. They do not
/// depend on the device, so a march may need more shared memory than it has. Throws `ArgumentError`
/// if what is pinned cannot work.
std::vector<Schedule> plan_step(const ir::Program& program, const Binding& binding,
                                const Layouts& layouts, const Pins& pins);

}  // namespace kiln::detail
