#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <optional>

#include "kiln/kernel.hpp"
#include "kiln/module.hpp"
#include "kiln/program.hpp"
#include "stencil/run/idle_states.hpp"
#include "stencil/schedule/step_planner.hpp"
#include "stencil/transform/cut.hpp"
#include "support/fork.hpp"

namespace kiln::detail {

/// What the kernels of one group are.
struct GroupKernels {
  Kernel main;
  std::optional<Kernel> finish{};  ///< If there are reductions.
};

GroupKernels kernels_in(const Module& module, const Schedule& schedule, std::size_t group);

/// The ways to take one step over some arrays. All that bind such arrays share it.
struct StepPlans {
  StepPlans(ir::Program specialised, Layouts of_arrays, Pins given, std::vector<Schedule> ranked)
      : program{std::move(specialised)},
        layouts{std::move(of_arrays)},
        pins{std::move(given)},
        schedules{std::move(ranked)} {}

  /// Of all the schedules together.
  std::vector<AnyArrayView> scratch_models() const;

  /// Those that a winner leads on that device, or null if there is none. Nothing until it is known.
  std::optional<std::shared_ptr<StepPlans>> tuned(Device device) const;
  void set_tuned(Device device, std::shared_ptr<StepPlans> plans);

  ir::Program program;  ///< Specialised.
  Layouts layouts;
  Pins pins;
  std::vector<Schedule> schedules;  ///< From the likely fastest on.
  /// By schedule: whether it has failed to compile or to launch, and been warned of.
  std::deque<std::atomic<bool>> has_failed = std::deque<std::atomic<bool>>(schedules.size());
  /// By schedule and device, under the lock of the stencil's compiles.
  std::map<std::pair<std::size_t, int>, std::vector<GroupKernels>> kernels{};
  std::atomic<int> tunings = 0;  ///< Counts the calls of `set_tuned`.

 private:
  mutable Mutex mutex_;
  std::map<int, std::shared_ptr<StepPlans>> tuned_;
};

/// What all the uses of one stencil share. Any thread may call it.
struct StencilState {
  StencilState(std::string_view given_text, StencilOptions given);
  /// The same text for a part of a grid; see `for_part`.
  StencilState(const StencilState& whole, const Cuts& cuts);

  /// It remembers the last few. Throws `ArgumentError`.
  std::shared_ptr<StepPlans> plan(const Binding& binding, const Pins& pins);

  /// `size` is the count of values that the source was made from.
  Program compilable(std::string source, std::size_t size, Device device) const;
  /// Both compile on first request; the first does so for all groups side by side.
  std::vector<GroupKernels> kernels(StepPlans& plans, std::size_t schedule, Device device);
  Kernel kernel(const std::string& source, std::size_t size, const char* name, Device device);
  /// Compiles them side by side, and gives what the kernel `name` of each uses; nothing if it
  /// fails.
  std::vector<std::optional<Resources>> resources(const std::vector<Program>& programs,
                                                  const char* name, Device device);

  /// A stencil that is made from this one, such as its adjoint, and is compiled as this one is. It
  /// remembers the last few.
  std::shared_ptr<StencilState> derive(const std::string& other_text, StencilOptions rules = {});

  /// It remembers each.
  StencilState& cut(const Cuts& cuts);

  /// For tests, while no other thread uses it: calls `visit` with each source that it or a derived
  /// stencil has compiled, and the code of that.
  void for_each_compiled(const auto& visit) const {  // NOLINT(misc-no-recursion)
    for (const auto& [key, compiled] : by_source_) {
      visit(key.first, compiled.code);
    }
    for (const std::shared_ptr<StencilState>& other : derived_) {
      other->for_each_compiled(visit);
    }
    for (const auto& [cuts, other] : cut_) {
      other->for_each_compiled(visit);
    }
  }

  std::string text;
  StencilOptions options;
  Lowered lowered;
  const ir::Program& program = lowered.program;
  Margins margins;
  IdleStates idle;

 private:
  /// All that a step's plans depend on. One sweep depends only on the first four.
  struct PlanKey {
    Layouts layouts;
    Pins pins;
    bool is_double;
    std::array<int, 7> size_classes{};  ///< Of the box, the grid and the batch.
    std::optional<Geometry> geometry{};
    std::vector<std::uint64_t> aliases{};
    std::vector<Extents> strides{};

    bool operator==(const PlanKey&) const = default;
  };

  struct Compiled {
    ObjectCode code;
    std::optional<Module> module{};
  };

  /// Gives for each a function that waits for its code, and keeps that.
  std::vector<std::function<ObjectCode()>> start_compiles(const std::vector<Program>& programs,
                                                          Device device);
  /// Gives a module for each, in their order.
  std::vector<Module> modules_of(const std::vector<Program>& programs, Device device);

  bool has_stages_;
  bool is_one_sweep_;
  Mutex plans_mutex_;  // The other is held during a compile.
  std::deque<std::pair<PlanKey, std::shared_ptr<StepPlans>>> plans_;
  std::deque<std::shared_ptr<StencilState>> derived_;
  std::map<Cuts, std::unique_ptr<StencilState>> cut_;
  LongMutex mutex_;
  std::map<std::pair<std::string, int>, Compiled> by_source_;
};

}  // namespace kiln::detail
