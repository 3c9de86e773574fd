#include "stencil/run/stencil_state.hpp"

#include <algorithm>

#include "kiln/compile_service.hpp"
#include "kiln/toolkit.hpp"
#include "runtime/kept_code.hpp"
#include "stencil/codegen/emit.hpp"
#include "support/fail.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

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

std::vector<AnyArrayView> StepPlans::scratch_models() const {
  std::vector<AnyArrayView> models;
  for (const Schedule& schedule : schedules) {
    models.insert(models.end(), schedule.scratch.begin(), schedule.scratch.end());
  }
  return models;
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

std::shared_ptr<StepPlans> StencilState::plan(const Binding& binding, const Pins& pins) {
  const Geometry geometry = binding.geometry();
  if (!has_stages_) {
    check_reach(program, geometry);
  }
  PlanKey key{find_layouts(binding, axes_of(binding)), pins, binding.is_double};
  if (is_one_sweep_ && pins.plan == LoopPlan{}) {
    key.pins.plan.reset();  // It has no other.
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
  const auto plans = std::make_shared<StepPlans>(
      StepPlans{std::move(specialised), key.layouts, std::move(schedules)});
  plans_.emplace_front(std::move(key), plans);
  plans_.resize(std::min(plans_.size(), max_remembered_plans));
  return plans;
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

std::vector<Module> StencilState::modules_of(const std::vector<Program>& programs, Device device) {
  const auto key_of = [&](const Program& each) { return std::pair{each.source(), device.id()}; };
  std::vector<Program> missing;
  std::ranges::copy_if(programs, std::back_inserter(missing),
                       [&](const Program& each) { return !by_source_.contains(key_of(each)); });
  const std::vector<CodeFuture> futures =
      missing.size() > 1 ? CompileService{}.submit({missing.begin(), missing.end()})
                         : std::vector<CodeFuture>{};
  for (std::size_t place = 0; place < missing.size(); ++place) {
    by_source_.emplace(
        key_of(missing[place]),
        shared_module(futures.empty() ? missing[place].compile() : futures[place].get()));
  }
  std::vector<Module> modules;
  std::ranges::transform(programs, std::back_inserter(modules),
                         [&](const Program& each) { return by_source_.at(key_of(each)); });
  return modules;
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
  for (std::size_t place = 0; const Module& module : modules_of(programs, device)) {
    const std::string& name = codes[place].name;
    loaded.push_back({module.kernel(name), groups[place++].reductions.empty()
                                               ? std::nullopt
                                               : std::optional{module.kernel(finish_name(name))}});
  }
  return plans.kernels[key] = loaded;
}

Kernel StencilState::kernel(const std::string& source, std::size_t size, const char* name,
                            Device device) {
  const std::scoped_lock lock{mutex_};
  return modules_of({compilable(source, size, device)}, device).front().kernel(name);
}

}  // namespace kiln::detail
