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

/// The loaded kernels of one group.
struct GroupKernels {
  Kernel main;
  std::optional<Kernel> finish{};  ///< If there are reductions.
};

GroupKernels kernels_in(const Module& module, const Schedule& schedule, std::size_t group);

/// The schedules for one step over some arrays. All bindings of like arrays share it.
struct StepPlans {
  StepPlans(ir::Program specialised, Layouts of_arrays, Pins given, std::vector<Schedule> ranked)
      : program{std::move(specialised)},
        layouts{std::move(of_arrays)},
        pins{std::move(given)},
        schedules{std::move(ranked)} {}

  /// The scratch arrays of all the schedules together.
  std::vector<AnyArrayView> scratch_prototypes() const;

  /// The plans with the tuner's winner for `device` first. Null if there is no winner, and nothing
  /// if none has been looked for.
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

/// The implementation of a `Stencil`: its program, and the plans and code that all its bindings
/// share. Any thread may call it.
struct StencilState {
  StencilState(std::string_view given_text, StencilOptions given);
  /// The stencil `whole`, rewritten for a part of a grid; see `for_part`.
  StencilState(const StencilState& whole, const Cuts& cuts);

  /// Plans a step over the arrays of `binding`. The last few results are cached. Throws
  /// `ArgumentError`.
  std::shared_ptr<StepPlans> plan(const Binding& binding, const Pins& pins);

  /// The program for a generated source. `size` is the count of values that it was made from, which
  /// decides how hard the compiler optimises.
  Program compilable(std::string source, std::size_t size, Device device) const;
  /// Both compile on first request. `kernels` compiles all groups of the schedule side by side.
  std::vector<GroupKernels> kernels(StepPlans& plans, std::size_t schedule, Device device);
  Kernel kernel(const std::string& source, std::size_t size, const char* name, Device device);
  /// Compiles `programs` side by side, and returns the resources of the kernel `name` in each, or
  /// nothing for one that fails.
  std::vector<std::optional<Resources>> resources(const std::vector<Program>& programs,
                                                  const char* name, Device device);

  /// A stencil that is made from this one, such as its adjoint, and is compiled with the same
  /// options. The last few are cached.
  std::shared_ptr<StencilState> derive(const std::string& other_text, StencilOptions rules = {});

  /// This stencil for a part of a grid that is cut as `cuts` says. It lives as long as this one.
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

  /// Starts the compiles, and returns for each program a function that waits for its code and
  /// caches it.
  std::vector<std::function<ObjectCode()>> start_compiles(const std::vector<Program>& programs,
                                                          Device device);
  /// Compiles and loads each program, in their order.
  std::vector<Module> modules_of(const std::vector<Program>& programs, Device device);

  bool has_stages_;
  bool is_one_sweep_;
  Mutex plans_mutex_;  // Apart from `mutex_`, which is held during a compile.
  std::deque<std::pair<PlanKey, std::shared_ptr<StepPlans>>> plans_;
  std::deque<std::shared_ptr<StencilState>> derived_;
  std::map<Cuts, std::unique_ptr<StencilState>> cut_;
  LongMutex mutex_;
  std::map<std::pair<std::string, int>, Compiled> by_source_;
};

}  // namespace kiln::detail
