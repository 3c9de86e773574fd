#pragma once

#include "kiln/graph.hpp"
#include "kiln/tune.hpp"
#include "stencil/run/loop_arrays.hpp"
#include "stencil/run/pass_tables.hpp"
#include "stencil/schedule/loop_planner.hpp"

namespace kiln::detail {

/// A user's call may be run as several calls of `advance`. This says which of them one is.
struct CallPiece {
  bool is_first = true;  ///< Before the first, the scalars and the points may have changed.
  bool is_last = true;   ///< Only the last writes reductions, and fields outside the state.
};

/// The implementation of a `TimeLoop`, without its lock. It chooses a plan, and launches the
/// actions that its `Rotation` lists. It refers to the bound stencil.
class Loop {
 public:
  Loop(BoundState& bound, Feed feed, LoopOptions options);
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() = default;

  bool is_for(const Feed& feed, const LoopOptions& options) const;

  /// Takes steps, and may leave the state in other arrays than it was bound to. A loop that has
  /// ever been captured settles too, as each replay must find the state where it was.
  void advance(StreamRef stream, std::int64_t steps, CallPiece piece = {});
  /// Moves the state back to the arrays that it was bound to.
  void settle(StreamRef stream);
  /// Settles if a single step would, as it may take its scratch arrays from the spares.
  void free_scratch(StreamRef stream);
  /// Has the next step write a state into `array`, which later steps leave alone. `array` must be
  /// laid out like the state's own. Does nothing if that is not possible. Only for a loop of
  /// sweeps, and it holds until `restart`.
  void divert(std::size_t state, const AnyArrayView& array);
  /// See `Rotation::restart`.
  void restart(StreamRef stream);
  AnyArrayView array(std::string_view field) const;
  /// Records that the work just put on `stream` uses the loop's memory. Pass `by_every_step` unless
  /// only the step that reduces has run, which has recorded its own use.
  void note_use(StreamRef stream, bool by_every_step);

  const BoundState& bound() const { return bound_; }
  const Roles& roles() const { return roles_; }
  /// The number of the next step.
  std::int64_t step() const { return clock_.step; }
  void set_step(std::int64_t step) { clock_.step = step; }
  /// Throws during a capture if the text uses `step()`. A `TimeLoop` counts on from call to call,
  /// and the replays of a graph would not.
  void refuse_capture_of_steps(StreamRef stream) const;

  const LoopPlan& plan(Device device);
  /// Nothing unless a winner is stored, and can be used.
  std::optional<LoopPlan> tuned_plan(Device device) const;
  std::string schedule(Device device);
  std::string source(Device device);
  std::vector<Trial> tune(StreamRef stream, TuneOptions options);

  const LoopPlanner& planner() const { return planner_; }
  /// The fastest of `ranked`, once the likeliest have been compiled.
  LoopPlan choose(std::vector<Estimate> ranked, Device device) const;
  /// Compiles the pass of each plan, and returns the resources that it uses, or nothing if it
  /// fails.
  std::vector<std::optional<Resources>> compile_passes(const std::vector<LoopPlan>& plans,
                                                       Device device) const;

 private:
  /// A graph of some steps, and how it leaves the arrays.
  struct Replay {
    Graph graph;
    Rotation::State after;
  };

  /// The key under which the tuner's winner is stored.
  std::string problem() const;
  void adopt(const LoopPlan& plan, Device device, const std::optional<Kernel>& kernel = {});
  /// The plan to try once those in `failed_` have failed. Nothing if there is none.
  std::optional<LoopPlan> next_plan(Device device) const;
  Program pass_program(const LoopPlan& plan, Device device) const;
  void use_device(Device device);
  /// Records a capture of `stream`, if there is one. Throws unless the state is then in its bound
  /// arrays.
  void note_capture(StreamRef stream);
  void take_scalars();
  /// `advance`, once it is known that the series are long enough.
  void take_steps(StreamRef stream, std::int64_t steps, CallPiece piece = {});
  /// Sorts the points where they are now.
  void find_points(StreamRef stream);

  /// Throws if the user has interrupted, after moving the state to its bound arrays. Call it only
  /// between two steps.
  void stop_if_interrupted(StreamRef stream);
  /// Each runs as many whole passes or graphs as fit, and returns the number of steps still to do.
  /// If a pass fails, `run_passes` goes on with the next plan.
  std::int64_t run_passes(StreamRef stream, std::int64_t steps);
  std::int64_t run_graphs(StreamRef stream, std::int64_t steps);
  /// Nothing if a graph cannot be made for that stream.
  std::optional<Replay> record_graph(StreamRef stream);

  std::int64_t steps_left_by_passes(std::int64_t steps, const LoopPlan& plan) const;
  /// Launches one pass of `steps`. `all` counts the steps still to do, which the tables are filled
  /// for.
  void run_pass(StreamRef stream, int steps, std::int64_t all);
  /// Writes the rows of the steps that passes have taken.
  void drain_tables(StreamRef stream);
  void run_steps(StreamRef stream, std::int64_t steps, bool reduces);

  void move_to_bound_arrays(StreamRef stream);

  /// How a step over the bound arrays would be taken. Throws `PlanError`.
  std::shared_ptr<const Schedule> step_by(const std::optional<LoopPlan>& plan);
  Binding binding_over(const std::vector<std::size_t>& arrays) const;
  Step& step_over(StreamRef stream, const std::vector<std::size_t>& arrays);
  void prepare(StreamRef stream, const Actions& actions);
  void run(StreamRef stream, const Actions& actions, Clock& clock, bool reduces = false);

  BoundState& bound_;
  StencilState& stencil_ = *bound_.stencil;
  const Binding& binding_ = bound_.step.binding();
  Feed feed_;
  LoopOptions options_;
  Roles roles_ = assign_roles(stencil_.program, binding_, feed_);
  LoopArrays arrays_{bound_, roles_, options_};
  LoopPlanner planner_;
  Rotation rotation_{roles_, binding_.fields.size(), arrays_.rim_readers()};

  bool counts_steps_ = stencil_.program.counts_steps();
  std::optional<Device> device_;
  bool was_captured_ = false;
  std::optional<LoopPlan> plan_;
  bool may_fall_back_ = !options_.plan;
  std::vector<LoopPlan> failed_;
  bool takes_passes_ = false;
  bool is_in_spares_ = false;          ///< Whether a pass has run since the state last settled.
  std::optional<LoopPlan> step_plan_;  ///< The plan for the steps that no pass takes.
  std::optional<Pass> pass_;
  std::optional<PassTables> tables_;  ///< The tables of `pass_`.
  Clock clock_{options_.first_step.value_or(bound_.first_step)};
  std::optional<Workspace> graph_start_;  ///< The number of the first step of a replay.
  Rotation::State before_pass_;           ///< A member, so that a pass allocates nothing for it.
  std::vector<double> scalars_ = binding_.scalars;
  std::map<std::vector<std::size_t>, Step> steps_;
  std::map<Rotation::State, Replay> replays_;
  /// The states from which a graph was wanted once, but not yet recorded.
  std::set<Rotation::State> unrecorded_;
};

}  // namespace kiln::detail
