#pragma once

#include <memory>

#include "stencil/schedule/fusion.hpp"
#include "stencil/schedule/rings.hpp"
#include "stencil/schedule/tiling.hpp"

// A schedule lists the kernels that make up one step. It is the compiler's level between the
// program and the actions of a time loop.
namespace kiln::detail {

/// The stages that one kernel runs, as a program of their own. Its fields are arrays of the step,
/// it has all the step's scalars, and it writes no array whose neighbours it reads.
struct Group {
  ir::Program program;
  /// The step's array for each field of `program`. The step's own fields are numbered first, and
  /// its scratch arrays after them.
  std::vector<std::size_t> arrays{};
  std::vector<std::size_t> reductions{};  ///< The step's slot for each reduction.
  std::optional<Box> region{};            ///< The cells that it writes, if those are not the box.

  Layouts layouts{};
  double operations = 0;  ///< For each cell, in multiply-adds.
  /// Set if the group keeps temporaries on the chip, which makes it a march. A sweep has the next
  /// three members instead.
  std::shared_ptr<const Fusion> march{};
  Tiling tiling{};
  Staging staging = Staging::none;
  Rings rings{};
  /// A group at points is neither. It scatters or writes rows of series, with a thread for each of
  /// the set `points`, or with a single thread if there is no set.
  bool is_at_points = false;
  std::optional<std::size_t> points{};
};

struct Schedule {
  LoopPlan plan{};  ///< Its tiling is that of the marches.
  std::vector<Group> groups{};
  std::vector<AnyArrayView> scratch{};  ///< Prototypes, which have no addresses.
  /// The set of points of each gather that is saved for a later group. Each goes into a series that
  /// is numbered after the step's own.
  std::vector<std::size_t> saved_gathers{};
  /// By name, for the intermediates that are not recomputed.
  std::map<std::string, Placement> placements{};
};

/// Cuts a step into groups, and finds scratch arrays for what passes between them. `on_chip` says
/// of each value whether it is a temporary that needs no array.
Schedule form_groups(const ir::Program& program, const Binding& binding,
                     const std::vector<bool>& on_chip);

/// By field: a bit for each written field that is bound to the same memory, itself included.
std::vector<std::uint64_t> find_aliases(const ir::Program& program, const Binding& binding);

/// A group's own arguments, from those of the step.
Binding binding_of(const Group& group, const Binding& step,
                   const std::vector<AnyArrayView>& scratch);

/// The name of a group's kernel: `sweep` if it is alone, and else as in `sweep_1`, `pass_2` and
/// `points_3`.
std::string kernel_name(const Schedule& schedule, std::size_t group);

/// Prints a schedule or a pass for people, with the placement of each of `intermediates`.
std::string to_string(const Schedule& schedule, const std::vector<std::string>& intermediates);
std::string to_string(const MarchShape& pass, const std::vector<std::string>& intermediates);

}  // namespace kiln::detail
