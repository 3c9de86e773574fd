#pragma once

#include <list>

#include "stencil/adjoint/checkpoints.hpp"
#include "stencil/gradient/adjoint_arrays.hpp"

namespace kiln::detail {

/// The state's arrays in checkpoint `number`, counted from 1, of those that a forward run keeps.
StateArrays kept_checkpoint(const GradientProblem& problem, const std::byte* checkpoints,
                            std::int64_t number);
std::size_t checkpoint_size(const GradientProblem& problem);

/// Runs the adjoint of a problem's steps, from the last to the first. The constructor takes from
/// the arena the least memory that will do, and `run` what the checkpoint plan adds.
class BackwardRun {
 public:
  /// The four arguments must outlive it.
  BackwardRun(const GradientProblem& problem, Arena& arena,
              const std::vector<StencilArgument>& seeds, const NamedArrays& gradients);

  /// The bytes that one more recorded step takes; 0 if the adjoint reads no state.
  std::size_t record_size() const;
  /// The adjoint texts of the last step, joined.
  std::string texts() const;

  void run(const ArrayWork& work, const CheckpointPlan& plan, const std::byte* checkpoints);

 private:
  struct BoundText {
    BoundText(AdjointText written, std::shared_ptr<StencilState> of,
              std::vector<StencilArgument> arguments)
        : text{std::move(written)},
          stencil{std::move(of)},
          bound{*stencil, std::move(arguments), {}} {}

    AdjointText text;
    std::shared_ptr<StencilState> stencil;
    BoundState bound;
    std::map<std::pair<std::size_t, bool>, Step> steps;  ///< By record, and `is_swapped_`.
  };

  std::list<BoundText> bind(std::vector<AdjointText> texts);
  /// Whether the steps before the last can be one time loop.
  bool can_loop() const;
  Step& step_of(BoundText& text, std::size_t record);
  /// `step` counts from the last one.
  void undo(const ArrayWork& work, std::int64_t step, std::size_t record);
  /// Brings the gradients back from the arrays that feed them.
  void settle(const ArrayWork& work);
  void undo_all(const ArrayWork& work);
  void undo_from_checkpoints(const ArrayWork& work, const CheckpointPlan& plan,
                             const std::byte* checkpoints);
  StateArrays take_like(const StateArrays& prototypes);

  const GradientProblem& problem_;
  Arena& arena_;
  AdjointArrays arrays_;
  /// The last step has texts of its own if it has seeds that the others lack.
  std::optional<std::list<BoundText>> last_;
  std::list<BoundText> others_;
  Feed feed_;
  /// Whether the two arrays of each pair of the feed have changed places.
  bool is_swapped_ = false;
  std::optional<ForwardRun> forward_;
  std::vector<StateArrays> records_;
};

}  // namespace kiln::detail
