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

/// The oldest plane that a mask can name. A march that needs one so old cannot be used.
inline constexpr int max_age = 31;

/// How far something is read before and after a cell.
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
  /// An input or a stage, of which each thread keeps its own cells of the last planes. A plane's
  /// age counts the planes since.
  struct Level {
    ir::Id value;
    int lag = 0;
    int ages = 1;
    unsigned crosses = 0;  ///< A bit for each age at which rows of other threads are read.
    Reach rows{};
  };

  /// What a phase reads of a level. Each mask has a bit for each age at which neighbours are read:
  /// along x alone, along y, and along both.
  struct Use {
    std::size_t level;
    unsigned sides = 0;
    unsigned crosses = 0;
    unsigned corners = 0;
    Reach columns{};
  };

  /// Stages of one lag that do not read each other. The last phase makes the step's outputs.
  struct Phase {
    int lag = 0;
    std::vector<std::size_t> makes{};  ///< Levels.
    std::vector<Use> uses{};
    bool needs_barrier = false;  ///< Before it, as it reads rows that were just made.
  };

  Axes axes{};
  std::vector<Level> levels{};  ///< The inputs come first.
  std::vector<Phase> phases{};
  std::array<Reach, 3> halo{};  ///< That one step spoils. After a plane, that is the step's lag.
  double operations = 0;        ///< For each cell, in multiply-adds.
  std::size_t fixed_reads = 0;  ///< Of fields that are no inputs, for each cell.

  /// A weighted sum can keep running sums in place of planes. It adds the rows of other threads
  /// `cross_age` planes late.
  bool is_running_sum = false;
  int cross_age = 0;

  bool has_barrier_each_step() const { return std::ranges::any_of(phases, &Phase::needs_barrier); }
  bool has_crosses() const { return std::ranges::any_of(levels, &Level::crosses); }
};

/// What is settled of a march's values beforehand.
struct MarchRoles {
  std::span<const ir::Id> inputs;  ///< `field` values that are brought in plane by plane.
  std::span<const ir::Id> held;    ///< Those that are read once.
  std::span<const ir::Id> stages;  ///< Made as whole planes, as are all that are read at offsets.
};

/// Orders the work for the stores of `program`.
March arrange_march(const ir::Program& program, const MarchRoles& roles, const Axes& axes);

/// The same march by running sums of `offsets`, if its boundary rule allows that.
March with_running_sums(March march, const ir::Program& program,
                        const std::vector<ir::Offset>& offsets);

}  // namespace kiln::detail
