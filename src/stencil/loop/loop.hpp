#pragma once

#include "kiln/graph.hpp"
#include "kiln/tune.hpp"
#include "stencil/loop/loop_arrays.hpp"
#include "stencil/loop/pass.hpp"

namespace kiln::detail {

/// All of a `TimeLoop` but its lock. It refers to the bound stencil's sweep and options.
class Loop {
 public:
  Loop(Sweep& sweep, const BindOptions& bind_options, Feed feed, LoopOptions options);
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() = default;

  bool is_for(const Feed& feed, const LoopOptions& options) const;

  /// Once it has been captured it settles too, as each replay must find the state where it was.
  void advance(StreamRef stream, std::int64_t steps);
  void settle(StreamRef stream);
  AnyArrayView array(std::string_view field) const;

  const LoopPlan& plan(Device device);
  std::string source(Device device);
  std::vector<Trial> tune(StreamRef stream, TuneOptions options);

 private:
  /// A graph of some sweeps, and how it leaves the arrays.
  struct Replay {
    Graph graph;
    Rotation::State after;
  };

  /// What a winner is stored under.
  std::string problem() const;
  /// Why `plan` cannot be used. Empty if it can.
  std::string obstacle_to(const LoopPlan& plan, Device device) const;
  void adopt(const LoopPlan& plan, const std::optional<Kernel>& kernel = {});
  void use_device(Device device);
  /// Throws if `stream` is being captured, and the state is not at home.
  void note_capture(StreamRef stream);
  void take_scalars();

  /// For between two steps. It first brings the state home.
  void stop_if_interrupted(StreamRef stream);
  /// Each gives the steps that it leaves.
  std::int64_t run_passes(StreamRef stream, std::int64_t steps);
  std::int64_t run_graphs(StreamRef stream, std::int64_t steps);

  void bring_home(StreamRef stream);

  Sweep& sweep_over(StreamRef stream, const std::vector<std::size_t>& arrays);
  void prepare(StreamRef stream, const Actions& actions);
  void run(StreamRef stream, const Actions& actions, bool reduces = false);
  /// The sweep that reduces has noted its own.
  void note_use(StreamRef stream, bool by_every_sweep);

  Sweep& bound_;
  const BindOptions& bind_options_;
  StencilState& stencil_ = *bound_.stencil();
  Feed feed_;
  LoopOptions options_;
  Roles roles_ = assign_roles(stencil_.analysis, bound_.binding(), feed_);
  Fusion fusion_{stencil_.analysis, stencil_.boundaries, bound_.binding(), bound_.plan(), roles_};
  LoopArrays arrays_{bound_, roles_, options_};
  Rotation rotation_{roles_, bound_.binding().fields.size(), arrays_.rim_readers()};

  std::optional<Device> device_;
  bool was_captured_ = false;
  std::optional<LoopPlan> plan_;
  std::optional<Pass> pass_;
  std::vector<double> scalars_ = bound_.binding().scalars;
  std::map<std::vector<std::size_t>, Sweep> sweeps_;
  std::map<Rotation::State, Replay> replays_;
};

}  // namespace kiln::detail
