#include "stencil/run/stencil_state.hpp"

#include <algorithm>

#include "kiln/compile_service.hpp"
#include "kiln/toolkit.hpp"
#include "runtime/kept_code.hpp"
#include "stencil/codegen/emit.hpp"
#include "stencil/run/fallback.hpp"
#include "support/fail.hpp"
#include "support/log.hpp"
#include "support/text.hpp"
#include "tune/winners.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t max_remembered_plans = 64;

StencilOptions with_name(StencilOptions options) {
  options.name = options.name.empty() ? "stencil" : options.name;
  return options;
}

/// The optimiser's time grows with the square of a kernel's size, to minutes near the limit.
std::vector<std::string> flags_for(std::size_t values) {
  if (values < 1500) {
    return {};
  }
  const ToolkitComponent nvrtc = toolkit_info().nvrtc;
  if (std::pair{nvrtc.version_major, nvrtc.version_minor} < std::pair{12, 9}) {
    return {};
  }
  return {values < 4000 ? "-Ofc=min" : "-Ofc=mid"};
}

std::array<int, 7> size_classes(const Binding& binding) {
  const auto class_of = [](std::int64_t size) {
    return size_class(static_cast<std::uint64_t>(size));
  };
  std::array<int, 7> classes{class_of(binding.batch_size())};
  for (std::size_t axis = 0; axis < binding.grid.size(); ++axis) {
    classes.at(1 + axis) = class_of(binding.box.end[axis] - binding.box.begin[axis]);
    classes.at(4 + axis) = class_of(binding.fields[binding.lead].shape()[axis]);
  }
  return classes;
}

void check_placements(const Lowered& text, const Pins& pins) {
  for (const auto& [name, placement] : pins.placements) {
    if (std::ranges::count(text.intermediates, name) == 0) {
      fail("{}: the placements name {}, but {}", text.program.file, name,
           text.intermediates.empty() ? "no temporary is read at an offset"
                                      : "the intermediates are " + join(text.intermediates, ", "));
    }
  }
}

}  // namespace

std::vector<AnyArrayView> StepPlans::scratch_prototypes() const {
  std::vector<AnyArrayView> prototypes;
  for (const Schedule& schedule : schedules) {
    prototypes.insert(prototypes.end(), schedule.scratch.begin(), schedule.scratch.end());
  }
  return prototypes;
}

std::optional<std::shared_ptr<StepPlans>> StepPlans::tuned(Device device) const {
  const std::scoped_lock lock{mutex_};
  const auto found = tuned_.find(device.id());
  return found != tuned_.end() ? std::optional{found->second} : std::nullopt;
}

void StepPlans::set_tuned(Device device, std::shared_ptr<StepPlans> plans) {
  const std::scoped_lock lock{mutex_};
  tuned_[device.id()].swap(plans);
  ++tunings;
}

GroupKernels kernels_in(const Module& module, const Schedule& schedule, std::size_t group) {
  const std::string name = kernel_name(schedule, group);
  return {module.kernel(name), schedule.groups[group].reductions.empty()
                                   ? std::nullopt
                                   : std::optional{module.kernel(finish_name(name))}};
}

StencilState::StencilState(std::string_view given_text, StencilOptions given)
    : text{given_text},
      options{with_name(std::move(given))},
      lowered{lower_text(text, options)},
      margins{ghost_margins(program)},
      has_stages_{program.has_stages()} {
  measure_reach(lowered.program);
  if (const std::optional<Type>& asked = options.arithmetic;
      asked && (asked->kind != TypeKind::floating || asked->size < 4 || asked->size > 8)) {
    fail("{}: the arithmetic is {}, but must be float32 or float64", options.name,
         to_string(*asked));
  }
  is_one_sweep_ = !has_stages_ && program.points.empty() && program.rows.empty() &&
                  std::ranges::none_of(program.fields, [](const ir::Field& field) {
                    return !field.written.empty() && field.has_neighbours_read;
                  });
  for (const std::string& warning : lowered.warnings) {
    log(LogLevel::warning, "{}", warning);
  }
}

StencilState::StencilState(const StencilState& whole, const Cuts& cuts)
    : text{whole.text},
      options{whole.options},
      lowered{whole.lowered},
      margins{whole.margins},
      has_stages_{whole.has_stages_},
      is_one_sweep_{whole.is_one_sweep_} {
  lowered.program = for_part(whole.program, cuts);
}

StencilState& StencilState::cut(const Cuts& cuts) {
  const std::scoped_lock lock{plans_mutex_};
  std::unique_ptr<StencilState>& known = cut_[cuts];
  if (!known) {
    known = std::make_unique<StencilState>(*this, cuts);
  }
  return *known;
}

std::shared_ptr<StepPlans> StencilState::plan(const Binding& binding, const Pins& pins) {
  const Geometry geometry = binding.geometry();
  if (!has_stages_) {
    check_reach(program, geometry);
  }
  PlanKey key{find_layouts(binding, axes_of(binding)), pins, binding.is_double,
              size_classes(binding)};
  if (is_one_sweep_ && pins.plan == LoopPlan{}) {
    key.pins.plan.reset();  // That is its only plan.
  }
  if (!is_one_sweep_) {
    key.geometry = geometry;
    key.strides.push_back(binding.batch);
    key.aliases = find_aliases(program, binding);
    std::ranges::transform(binding.fields, std::back_inserter(key.strides), &AnyArrayView::strides);
  }
  const std::scoped_lock lock{plans_mutex_};
  if (const auto known = std::ranges::find(plans_, key, &decltype(plans_)::value_type::first);
      known != plans_.end()) {
    return known->second;
  }
  check_placements(lowered, pins);
  ir::Program specialised = specialise(program, binding, key.layouts.axes);
  std::vector<Schedule> schedules = plan_step(specialised, binding, key.layouts, pins);
  const auto plans = std::make_shared<StepPlans>(std::move(specialised), key.layouts, key.pins,
                                                 std::move(schedules));
  plans_.emplace_front(std::move(key), plans);
  plans_.resize(std::min(plans_.size(), max_remembered_plans));
  return plans;
}

std::shared_ptr<StencilState> StencilState::derive(const std::string& other_text,
                                                   StencilOptions rules) {
  constexpr std::size_t max_derived = 32;
  const auto is_same = [&](const std::shared_ptr<StencilState>& known) {
    const StencilOptions& own = known->options;
    return known->text == other_text && own.axes == rules.axes &&
           own.boundaries == rules.boundaries && own.arithmetic == rules.arithmetic;
  };
  {
    const std::scoped_lock lock{plans_mutex_};
    if (const auto known = std::ranges::find_if(derived_, is_same); known != derived_.end()) {
      return *known;
    }
  }
  rules.name = "the adjoint of " + options.name;
  rules.fast_math = options.fast_math;
  rules.line_info = options.line_info;
  rules.cache = options.cache;
  const auto made = std::make_shared<StencilState>(other_text, std::move(rules));
  std::shared_ptr<StencilState> dropped;  // Destroyed after the lock is released.
  const std::scoped_lock lock{plans_mutex_};
  derived_.push_front(made);
  if (derived_.size() > max_derived) {
    dropped = std::move(derived_.back());
    derived_.pop_back();
  }
  return made;
}

Program StencilState::compilable(std::string source, std::size_t size, Device device) const {
  return Program{std::move(source),
                 SourceType::cpp,
                 {.name = "stencil.cu",
                  .arch = device.arch(),
                  .fast_math = options.fast_math,
                  .line_info = options.line_info,
                  .extra = flags_for(size),
                  .cache = options.cache,
                  .backend = Backend::nvrtc}};
}

std::vector<std::function<ObjectCode()>> StencilState::start_compiles(
    const std::vector<Program>& programs, Device device) {
  const auto key_of = [&](const Program& each) { return std::pair{each.source(), device.id()}; };
  const auto is_missing = [&](const Program& each) { return !by_source_.contains(key_of(each)); };
  std::optional<CompileService> service;
  if (std::ranges::count_if(programs, is_missing) > 1) {
    service.emplace();
  }
  std::vector<std::function<ObjectCode()>> results;
  for (const Program& each : programs) {
    const auto future =
        service && is_missing(each) ? std::optional{service->submit({each}).front()} : std::nullopt;
    results.emplace_back([this, each, future, key = key_of(each)] {
      if (!by_source_.contains(key)) {
        by_source_.emplace(key, Compiled{future ? future->get() : each.compile()});
      }
      return by_source_.at(key).code;
    });
  }
  return results;
}

std::vector<Module> StencilState::modules_of(const std::vector<Program>& programs, Device device) {
  std::vector<Module> modules;
  for (const auto& finish : start_compiles(programs, device)) {
    const ObjectCode code = finish();
    std::optional<Module>& module =
        by_source_.at({programs[modules.size()].source(), device.id()}).module;
    modules.push_back(module ? *module : module.emplace(shared_module(code)));
  }
  return modules;
}

std::vector<std::optional<Resources>> StencilState::resources(const std::vector<Program>& programs,
                                                              const char* name, Device device) {
  const std::scoped_lock lock{mutex_};
  std::vector<std::optional<Resources>> all(programs.size());
  try_plan(true, [&] {
    for (std::size_t place = 0; const auto& finish : start_compiles(programs, device)) {
      try_plan(true, [&] { all[place] = finish().kernel_info(name).resources; });
      ++place;
    }
  });
  return all;
}

std::vector<GroupKernels> StencilState::kernels(StepPlans& plans, std::size_t schedule,
                                                Device device) {
  const std::scoped_lock lock{mutex_};
  const std::pair key{schedule, device.id()};
  if (const auto known = plans.kernels.find(key); known != plans.kernels.end()) {
    return known->second;
  }
  const std::vector<Group>& groups = plans.schedules[schedule].groups;
  const std::vector<KernelCode> codes = emit_groups(plans.schedules[schedule]);
  std::vector<Program> programs;
  for (std::size_t place = 0; place < groups.size(); ++place) {
    const ir::Program& own = groups[place].program;
    programs.push_back(
        compilable(assemble_source(own, {&codes[place], 1}), own.values.size(), device));
  }
  std::vector<GroupKernels> loaded;
  for (const Module& module : modules_of(programs, device)) {
    loaded.push_back(kernels_in(module, plans.schedules[schedule], loaded.size()));
  }
  return plans.kernels[key] = loaded;
}

Kernel StencilState::kernel(const std::string& source, std::size_t size, const char* name,
                            Device device) {
  const std::scoped_lock lock{mutex_};
  return modules_of({compilable(source, size, device)}, device).front().kernel(name);
}

}  // namespace kiln::detail
