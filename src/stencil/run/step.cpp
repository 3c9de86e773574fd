#include "stencil/run/step.hpp"

#include <bit>

#include "kiln/copy.hpp"
#include "kiln/detail/interrupt.hpp"
#include "kiln/launch.hpp"
#include "stencil/codegen/emit.hpp"
#include "stencil/codegen/point_arguments.hpp"
#include "stencil/front/bind_series.hpp"
#include "stencil/run/device_model.hpp"
#include "stencil/run/fallback.hpp"
#include "stencil/run/tuned_steps.hpp"
#include "stencil/schedule/loop_planner.hpp"
#include "support/fail.hpp"
#include "toolkit/context.hpp"

namespace kiln::detail {
namespace {

/// A series whose one row serves every step.
AnyArrayView as_only_row(const AnyArrayView& array) {
  Extents strides = array.strides();
  strides[array.rank() - 2] = 0;
  return {array.address(), array.element(), array.shape(), strides};
}

}  // namespace

const Tiling& Step::tiling_of(const StepPlans& plans) {
  const auto sweeps = std::ranges::find(plans.schedules, LoopPlan{}, &Schedule::plan);
  if (sweeps == plans.schedules.end()) {
    return plans.schedules.front().plan.tiling;
  }
  const auto last = std::find_if(sweeps->groups.rbegin(), sweeps->groups.rend() - 1,
                                 [](const Group& group) { return !group.is_at_points; });
  return last->tiling;
}

void Step::take_tuned_plans(Device device) {
  std::shared_ptr<StepPlans> plans = tuned_plans(stencil_, planned_, binding_, device);
  tunings_ = planned_->tunings;
  if (plans != plans_) {
    launches_.clear();
    former_.push_back(std::exchange(plans_, std::move(plans)));
    tiling_ = &tiling_of(*plans_);
    context_ = nullptr;
    choice_ = 0;
  }
}

bool Step::is_usable(std::size_t schedule) const {
  return !plans_->has_failed[schedule] &&
         spares_.why_too_few(plans_->schedules[schedule].scratch).empty();
}

std::size_t Step::first_usable(std::size_t from) const {
  for (std::size_t schedule = from; context_ == nullptr && schedule < plans_->schedules.size();
       ++schedule) {
    if (is_usable(schedule)) {
      return schedule;
    }
  }
  if (const std::string why_not = spares_.why_too_few(plans_->schedules[from].scratch);
      !why_not.empty()) {
    throw PlanError{stencil_.options.name, "the stencil", why_not};
  }
  return from;
}

void Step::forget_device() {
  device_.reset();
  context_ = nullptr;
  choice_ = 0;
  results_.clear();
  workspaces_.clear();
}

void Step::use_device(Device device) {
  if (device_ != device) {
    forget_device();
    device_ = device;
  }
}

bool Step::can_reuse_on(StreamRef stream) const {
  return context_ != nullptr && tunings_ == planned_->tunings && context_->is_alive() &&
         detail::can_reuse_on(workspaces_, stream);
}

void Step::prepare(StreamRef stream) {
  use_device(stream.device());
  if (context_ != nullptr) {
    context_->require_alive("bound stencil");
    return;
  }
  take_tuned_plans(stream.device());
  for (bool has_warned = false;; ++choice_) {
    choice_ = first_usable(choice_);
    const Schedule& chosen = plans_->schedules[choice_];
    bool is_another = false;
    for (std::size_t later = choice_ + 1; later < plans_->schedules.size(); ++later) {
      is_another = is_another || is_usable(later);
    }
    if (is_another && !why_not_on(model_of(stream.device()), chosen).empty()) {
      continue;
    }
    const std::optional<std::string> failure =
        try_plan(is_another, [&] { prepare_launches(stream); });
    if (!failure) {
      break;
    }
    if (!plans_->has_failed[choice_].exchange(true) && !std::exchange(has_warned, true)) {
      warn_of_fallback(stencil_.options.name, chosen.plan, *failure);
    }
  }
  place_reductions(stream);
  context_ = &primary_context(stream.device().id());
}

Step::SweepLaunch Step::sweep_launch(const Group& group, const Binding& binding,
                                     const GroupKernels& kernels, Device device) {
  const Dim3 size = group.tiling.threads;
  const auto threads = static_cast<int>(size.x * size.y * size.z);
  const std::size_t shared_memory = group.rings.shared_memory;
  DeviceCapacity capacity{device.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)};
  if (is_marched(group.tiling)) {
    capacity.concurrent_blocks =
        std::int64_t{device.multiprocessor_count()} *
        std::max(kernels.main.max_active_blocks(device, threads, shared_memory), 1);
  }
  SweepArguments arguments = pack_sweep_arguments(group, binding, capacity);
  const LaunchConfig config{.grid = launch_grid(arguments.blocks, binding),
                            .block = threads,
                            .shared_memory = shared_memory,
                            .dependent = overlaps_launches(device)};
  return {kernels, std::move(arguments), config, has_clock(group.program)};
}

void Step::prepare_launches(StreamRef stream) {
  const Device device = stream.device();
  const Schedule& chosen = plans_->schedules[choice_];
  const std::vector<GroupKernels> kernels = stencil_.kernels(*plans_, choice_, device);
  const std::vector<AnyArrayView> scratch = spares_.take(stream, chosen.scratch);
  launches_.clear();
  saved_gathers_.clear();
  for (const std::size_t points : chosen.saved_gathers) {
    std::vector<std::int64_t> shape(binding_.batch.begin(), binding_.batch.end());
    shape.insert(shape.end(), {1, length_of(binding_.points[points])});
    double* const memory =
        allocate(stream, static_cast<std::size_t>(shape.back() * binding_.batch_size()) + 1);
    saved_gathers_.push_back(as_only_row({memory, type_of<double>(), shape}));
  }
  for (const Group& group : chosen.groups) {
    const GroupKernels& own = kernels[launches_.size()];
    Binding binding = binding_of(group, binding_, scratch);
    if (group.march) {
      // A step that failed half way could not be taken again, so each march is first tried idle.
      MarchLaunch march{Pass{{*group.march, chosen.plan}, own.main, device},
                        std::move(binding.fields)};
      march.pass.run(stream, 0, march.arrays, binding_, {});
      launches_.emplace_back(std::move(march));
    } else if (group.is_at_points) {
      binding.series.insert(binding.series.end(), saved_gathers_.begin(), saved_gathers_.end());
      const bool scatters = group.points && !group.program.stores.empty();
      SweepArguments arguments = pack_point_arguments(
          group,
          {binding, scatters ? indices_.sorted(stream, {*group.points, false}) : PointIndex{}});
      // A kernel at points reads them before it waits, so it may overlap only a kernel that is
      // known not to move them.
      const auto* const last =
          launches_.empty() ? nullptr : std::get_if<SweepLaunch>(&launches_.back());
      const LaunchConfig config{
          .grid = launch_grid(arguments.blocks, binding),
          .block = point_threads,
          .dependent = overlaps_launches(device) && last != nullptr && last->arguments.blocks > 0};
      launches_.emplace_back(SweepLaunch{own, std::move(arguments), config, true});
    } else {
      launches_.emplace_back(sweep_launch(group, binding, own, device));
    }
  }
}

double* Step::allocate(StreamRef stream, std::size_t partials) {
  const std::size_t count = results_.empty() ? binding_.results.size() : 0;
  double* const memory = workspaces_.emplace_back(stream, count + partials).data();
  for (std::size_t slot = 0; slot < count; ++slot) {
    results_.push_back(binding_.results[slot] != nullptr ? binding_.results[slot] : memory + slot);
  }
  return memory + count;
}

const std::vector<double*>& Step::results(StreamRef stream) {
  use_device(stream.device());
  if (results_.size() < binding_.results.size()) {
    allocate(stream, 0);
  }
  return results_;
}

void Step::place_reductions(StreamRef stream) {
  for (std::size_t place = 0; place < launches_.size(); ++place) {
    const std::vector<std::size_t>& slots = plans_->schedules[choice_].groups[place].reductions;
    if (auto* const sweep = std::get_if<SweepLaunch>(&launches_[place]);
        sweep != nullptr && !slots.empty()) {
      double* const partials = allocate(
          stream,
          slots.size() * static_cast<std::size_t>(sweep->arguments.blocks * binding_.batch_size()));
      std::uint64_t* word = &sweep->arguments.words[sweep->arguments.first_result];
      for (const std::size_t slot : slots) {
        *word++ = std::bit_cast<std::uint64_t>(results_[slot]);
      }
      *word = std::bit_cast<std::uint64_t>(partials);
    }
  }
}

void Step::run(StreamRef stream, const Clock& clock, bool reduces) {
  if (context_ == nullptr && is_empty(binding_.box) && binding_.results.empty() &&
      binding_.series.empty()) {
    return;
  }
  prepare(stream);
  for (auto& each : launches_) {
    if (auto* const march = std::get_if<MarchLaunch>(&each)) {
      march->pass.run(stream, 1, march->arrays, binding_, clock);
      continue;
    }
    auto& [kernels, arguments, config, is_clocked] = std::get<SweepLaunch>(each);
    if (is_clocked) {
      set_clock(arguments.words, clock);
    }
    void* const words = arguments.words.data();
    launch_unchecked(stream, config, kernels.main, &words);
    if (kernels.finish && (reduces || is_clocked)) {
      launch_unchecked(stream, {.block = finish_threads, .dependent = config.dependent},
                       *kernels.finish, &words);
    }
  }
  if (reduces) {
    note_use(stream);
  }
}

double Step::fetch(StreamRef stream, std::size_t slot) const {
  if (slot >= results_.size() || stream.is_capturing()) {
    fail("{} cannot be fetched before a sweep has run, or during a capture",
         stencil_.program.reductions[slot].name);
  }
  std::array<double, 1> value{};
  if (is_interruptible()) {
    stream.synchronize();  // The copy would wait too, but could not be broken off.
  }
  copy(stream, DeviceSpan{results_[slot], 1}, value);
  stream.synchronize();
  return value[0];
}

void Step::note_use(StreamRef stream) {
  for (Workspace& workspace : workspaces_) {
    workspace.note_use(stream);
  }
}

void Step::set_scalar(std::size_t slot, double value) {
  binding_.scalars[slot] = value;
  for (auto& each : launches_) {
    if (auto* const sweep = std::get_if<SweepLaunch>(&each)) {
      sweep->arguments.words[sweep->arguments.first_scalar + slot] =
          std::bit_cast<std::uint64_t>(value);
    }
  }
}

}  // namespace kiln::detail
