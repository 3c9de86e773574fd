#pragma once

#include <cstdint>
#include <functional>
#include <optional>

// The adjoint needs the states of a loop from the last to the first. So the steps are taken again,
// a block at a time, and recorded:
//
//   step 0                                                                 last
//   A . . . . . . . . . . . K . . . . . . . . . . . K . . . . . s . . r r r
//
//   A  the arguments          K  a checkpoint that the forward run keeps; a segment starts at each
//   r  a recorded step        s  a spare checkpoint, used if a segment has more than one block
//
// Within a segment the spare ones are placed by Griewank's binomial rule, which repeats the fewest
// steps.
namespace kiln::detail {

struct CheckpointPlan {
  std::int64_t steps = 1;
  std::int64_t block = 1;    ///< In steps.
  std::int64_t segment = 1;  ///< In blocks.
  /// The count of spare checkpoints.
  std::int64_t spares = 0;

  /// The count of checkpoints that the forward run keeps.
  std::int64_t kept() const { return (steps - 1) / (block * segment); }
};

/// In bytes.
struct CheckpointSizes {
  std::size_t checkpoint;
  std::size_t record;  ///< Of one step, which may need only some of the state. Not 0.
};

/// Of the plans within `bytes` that repeat the fewest steps, the smallest. One record must fit.
CheckpointPlan plan_checkpoints(std::int64_t steps, const CheckpointSizes& sizes,
                                std::optional<std::size_t> bytes);

/// The actions by which `reverse` goes through a plan. Checkpoint 0 is the arguments. The kept
/// checkpoints follow, and then the spare ones.
struct CheckpointActions {
  std::function<void(std::int64_t checkpoint, std::int64_t step)> load;
  std::function<void(std::int64_t steps)> advance;
  std::function<void(std::int64_t checkpoint)> save;
  /// Records some steps from the present one on, and undoes them.
  std::function<void(std::int64_t first, std::int64_t steps)> undo;
};

/// Calls the actions that undo all of a plan's steps, from the last to the first.
void reverse(const CheckpointPlan& plan, const CheckpointActions& actions);

}  // namespace kiln::detail
