#pragma once

#include <memory>

#include "stencil/schedule/fusion.hpp"
#include "stencil/schedule/rings.hpp"
#include "stencil/schedule/tiling.hpp"

// The second of the compiler's three levels: the kernels that make up one step.
namespace kiln::detail {

/// The stages that one kernel runs, as a program of their own. Its fields are arrays of the step,
/// it has all the step's scalars, and it writes no array whose neighbours it reads.
struct Group {
  ir::Program program;
  /// By field. The step's own fields come first, and its scratch arrays are numbered on from those.
  std::vector<std::size_t> arrays{};
  std::vector<std::size_t> reductions{};  ///< The step's slot for each.
  std::optional<Box> region{};            ///< The cells that it writes, if those are not the box.

  Layouts layouts{};
  double operations = 0;  ///< For each cell, in multiply-adds.
  /// A march if it keeps temporaries on the chip, and else a sweep with this tiling.
  std::shared_ptr<const Fusion> march{};
  Tiling tiling{};
  Staging staging = Staging::none;
  Rings rings{};
  /// Or else it has a thread for each of some `points`, or a single one, and scatters or writes
  /// rows.
  bool is_at_points = false;
  std::optional<std::size_t> points{};
};

struct Schedule {
  LoopPlan plan{};  ///< Its tiling is that of the marches.
  std::vector<Group> groups{};
  std::vector<AnyArrayView> scratch{};  ///< With no addresses.
  /// The set of each gather that is kept for a later group, in a series after the step's own.
  std::vector<std::size_t> saved_gathers{};
  /// Of the intermediates that are not recomputed.
  std::map<std::string, Placement> placements{};
};

/// Cuts a step into groups, and finds scratch arrays for what passes between them. `on_chip` says
/// of each value whether it is a temporary that needs none.
Schedule form_groups(const ir::Program& program, const Binding& binding,
                     const std::vector<bool>& on_chip);

/// By field: a bit for each written one that is bound to the same memory, itself included.
std::vector<std::uint64_t> find_aliases(const ir::Program& program, const Binding& binding);

/// A group's own arguments, from those of the step.
Binding binding_of(const Group& group, const Binding& step,
                   const std::vector<AnyArrayView>& scratch);

/// The name of a group's kernel: `sweep` if it is alone, and else as in `sweep_1`, `pass_2` and
/// `points_3`.
std::string kernel_name(const Schedule& schedule, std::size_t group);

/// Both list each of the text's `intermediates` with its place.
std::string to_string(const Schedule& schedule, const std::vector<std::string>& intermediates);
std::string to_string(const MarchShape& pass, const std::vector<std::string>& intermediates);

}  // namespace kiln::detail
