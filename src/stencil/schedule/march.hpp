#pragma once

#include "stencil/schedule/layouts.hpp"

// A march goes along z, and takes in one plane of its inputs in each round. Each stage works as
// many planes behind that as it must for all that it reads to exist: that is its lag. For
// Cahn-Hilliard, with the plane that arrives at the right:
//
//     c            . . c c c     lag 0, and it keeps three planes
//     potential    . p p p       lag 1
//     the next c       n         lag 2
//
// The next time step takes that last plane as its input, so steps and stages are fused alike.
namespace kiln::detail {

/// The greatest age that fits a bit mask of ages. A march that needs it cannot be used.
inline constexpr int max_age = 31;

/// How many cells are read before and after a cell, along one axis.
struct Reach {
  int before = 0;
  int after = 0;

  int both() const { return before + after; }
  void widen(const Reach& other) {
    *this = {std::max(before, other.before), std::max(after, other.after)};
  }
};

/// The order of work in one step of a march, whatever its tiling. Its axes are x, y and z.
struct March {
  /// The last planes of an input or a stage, of which each thread keeps its own cells in registers.
  /// A plane's age is the count of rounds since it was made. The device's `PlaneQueue`.
  struct Queue {
    ir::Id value;
    int lag = 0;
    int ages = 1;
    unsigned shared_ages = 0;  ///< A bit for each age at which other threads' rows are read.
    Reach rows{};
  };

  /// What a phase reads of a queue. Each mask has a bit for each age at which neighbours are read:
  /// along x, along y, and along both at once.
  struct Use {
    std::size_t queue;
    unsigned x_ages = 0;
    unsigned y_ages = 0;
    unsigned xy_ages = 0;
    Reach columns{};
  };

  /// Stages of one lag that do not read each other. The last phase makes the step's outputs.
  struct Phase {
    int lag = 0;
    std::vector<std::size_t> makes{};  ///< The queues that it adds a plane to.
    std::vector<Use> uses{};
    bool needs_barrier = false;  ///< A barrier comes first, as it reads rows that were just made.
  };

  Axes axes{};
  std::vector<Queue> queues{};  ///< The inputs come first.
  std::vector<Phase> phases{};
  std::array<Reach, 3> halo{};  ///< The halo of one step. Its `after` along z is the step's lag.
  double operations = 0;        ///< For each cell, in multiply-adds.
  std::size_t reloads = 0;      ///< The reads of `Fusion::reloaded` fields for each cell.

  /// A weighted sum can keep running sums in place of planes. It adds the rows of other threads
  /// `row_delay` planes late.
  bool is_running_sum = false;
  int row_delay = 0;

  bool has_barrier_each_step() const { return std::ranges::any_of(phases, &Phase::needs_barrier); }
  bool shares_rows() const { return std::ranges::any_of(queues, &Queue::shared_ages); }
};

/// The values whose part in a march is decided before it is arranged.
struct MarchRoles {
  std::span<const ir::Id> inputs;       ///< `field` values that are brought in plane by plane.
  std::span<const ir::Id> z_invariant;  ///< `field` values that are read once.
  std::span<const ir::Id> stages;       ///< Values to make as planes, beside those read at offsets.
};

/// Orders the work for the stores of `program`.
March arrange_march(const ir::Program& program, const MarchRoles& roles, const Axes& axes);

/// Rewrites the march of a weighted sum of `offsets` to use running sums. Returns it unchanged if
/// the boundary rule along z folds.
March with_running_sums(March march, const ir::Program& program,
                        const std::vector<ir::Offset>& offsets);

}  // namespace kiln::detail
