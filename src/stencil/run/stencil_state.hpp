#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <optional>

#include "kiln/kernel.hpp"
#include "kiln/module.hpp"
#include "kiln/program.hpp"
#include "stencil/schedule/step_planner.hpp"
#include "support/fork.hpp"

namespace kiln::detail {

/// What the kernels of one group are.
struct GroupKernels {
  Kernel main;
  std::optional<Kernel> finish{};  ///< If there are reductions.
};

/// The ways to take one step over some arrays. All that bind such arrays share it.
struct StepPlans {
  ir::Program program;  ///< Specialised.
  Layouts layouts;
  std::vector<Schedule> schedules;  ///< From the likely fastest on.
  /// By schedule: whether it has failed to compile or to launch, and been warned of.
  std::deque<std::atomic<bool>> has_failed = std::deque<std::atomic<bool>>(schedules.size());
  /// By schedule and device, under the lock of the stencil's compiles.
  std::map<std::pair<std::size_t, int>, std::vector<GroupKernels>> kernels{};

  /// Of all the schedules together.
  std::vector<AnyArrayView> scratch_models() const;
};

/// What all the uses of one stencil share. Any thread may call it.
struct StencilState {
  StencilState(std::string_view given_text, StencilOptions given);

  /// It remembers the last few. Throws `ArgumentError`.
  std::shared_ptr<StepPlans> plan(const Binding& binding, const Pins& pins);

  /// `size` is the count of values that the source was made from.
  Program compilable(std::string source, std::size_t size, Device device) const;
  /// Both compile on first request; the first does so for all groups side by side.
  std::vector<GroupKernels> kernels(StepPlans& plans, std::size_t schedule, Device device);
  Kernel kernel(const std::string& source, std::size_t size, const char* name, Device device);

  std::string text;
  StencilOptions options;
  Lowered lowered;
  const ir::Program& program = lowered.program;
  Margins margins;

 private:
  /// All that a step's plans depend on. One sweep depends only on the first three.
  struct PlanKey {
    Layouts layouts;
    Pins pins;
    bool is_double;
    std::optional<Geometry> geometry{};
    std::vector<std::uint64_t> aliases{};
    std::vector<Extents> strides{};

    bool operator==(const PlanKey&) const = default;
  };

  /// Gives a module for each, in their order.
  std::vector<Module> modules_of(const std::vector<Program>& programs, Device device);

  bool has_stages_;
  bool is_one_sweep_;
  Mutex plans_mutex_;  // The other is held during a compile.
  std::deque<std::pair<PlanKey, std::shared_ptr<StepPlans>>> plans_;
  LongMutex mutex_;
  std::map<std::pair<std::string, int>, Module> by_source_;
};

}  // namespace kiln::detail
