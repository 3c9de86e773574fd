#include "kiln/stencil.hpp"

#include <algorithm>
#include <bit>

#include "kiln/program.hpp"
#include "kiln/toolkit.hpp"
#include "stencil/emit.hpp"
#include "stencil/sweep.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"
#include "support/file.hpp"

namespace kiln {

using namespace detail;

namespace {

using Role = Symbol::Role;

StencilOptions with_name(StencilOptions options) {
  options.name = options.name.empty() ? "stencil" : options.name;
  return options;
}

std::vector<std::string> names_of(const Analysis& analysis, Role role) {
  std::vector<std::string> names;
  for (const Symbol* symbol : analysis.all(role)) {
    names.push_back(symbol->name);
  }
  return names;
}

/// The optimiser's time grows with the square of a stencil's size, to minutes near the limit.
std::vector<std::string> flags_for(const Analysis& analysis) {
  if (analysis.syntax.nodes.size() < 1500) {
    return {};
  }
  const ToolkitComponent nvrtc = toolkit_info().nvrtc;
  if (std::pair{nvrtc.version_major, nvrtc.version_minor} < std::pair{12, 9}) {
    return {};
  }
  return {analysis.syntax.nodes.size() < 4000 ? "-Ofc=min" : "-Ofc=mid"};
}

/// Arguments of the usual kind, at addresses that are never used. Components are arrays apart.
std::vector<StencilArgument> sample_arguments(const Analysis& analysis, const Type& element) {
  constexpr std::int64_t extent = 1024;
  std::vector<StencilArgument> arguments;
  for (const Symbol* field : analysis.all(Role::field)) {
    std::vector<std::int64_t> shape(analysis.rank, extent);
    const Extents c_order = AnyArrayView{nullptr, element, shape}.strides();
    std::vector strides(c_order.begin(), c_order.end());
    if (field->components > 0) {
      shape.push_back(field->components);
      strides.push_back(strides.front() * extent);
    }
    arguments.emplace_back(field->name, AnyArrayView{std::bit_cast<void*>((field->slot + 1) << 44),
                                                     element, shape, strides});
  }
  for (const Symbol* scalar : analysis.all(Role::scalar)) {
    arguments.emplace_back(scalar->name, 0);
  }
  return arguments;
}

}  // namespace

StencilState::StencilState(std::string_view given_text, StencilOptions given)
    : text{given_text},
      options{with_name(std::move(given))},
      analysis{analyse(parse_stencil(text, options.name), options.name)},
      boundaries{options.axes} {
  if (boundaries.empty()) {
    boundaries.assign(analysis.rank,
                      {.low = options.boundary, .low_value = options.boundary_value});
  }
  if (boundaries.size() != analysis.rank) {
    fail("{}: the axes option has {} boundaries, but the stencil has {} axes", options.name,
         boundaries.size(), analysis.rank);
  }
}

Plan StencilState::plan(const Binding& binding, const std::optional<Tiling>& tiling) {
  const Plan untiled = plan_layout(analysis, binding);
  if (tiling) {
    return with_tiling(analysis, untiled, tiling);
  }
  const std::scoped_lock lock{chosen_mutex_};
  const auto known = std::ranges::find(chosen_, untiled, &Chosen::untiled);
  return known != chosen_.end()
             ? known->plan
             : chosen_.emplace_back(Chosen{untiled, with_tiling(analysis, untiled, {})}).plan;
}

Program StencilState::program(std::string source, Device device) const {
  return Program{std::move(source),
                 SourceType::cpp,
                 {.name = "stencil.cu",
                  .arch = device.arch(),
                  .fast_math = options.fast_math,
                  .line_info = options.line_info,
                  .extra = flags_for(analysis),
                  .cache = options.cache,
                  .backend = Backend::nvrtc}};
}

StencilKernels StencilState::kernels(const Plan& plan, Device device) {
  const std::scoped_lock lock{mutex_};
  for (const Compiled& each : compiled_) {
    if (each.plan == plan && each.device == device) {
      return each.kernels;
    }
  }
  const Program generated = program(emit_source(analysis, boundaries, plan), device);
  StencilKernels loaded{generated.kernel("sweep")};
  if (!analysis.all(Role::reduction).empty()) {
    loaded.finish = generated.kernel("finish");
  }
  compiled_.push_back({plan, device, loaded});
  return loaded;
}

Kernel StencilState::kernel(const std::string& source, const char* name, Device device) {
  const std::scoped_lock lock{mutex_};
  const std::pair key{source, device.id()};
  if (!by_source_.contains(key)) {
    by_source_.emplace(key, program(source, device).kernel(name));
  }
  return by_source_.at(key);
}

Stencil::Stencil(std::string_view text, StencilOptions options)
    : state_{std::make_shared<StencilState>(text, std::move(options))} {}

Stencil Stencil::from_file(const fs::path& path, StencilOptions options) {
  options.name = options.name.empty() ? path.native() : options.name;
  return Stencil{read_file(path, max_stencil_size), std::move(options)};
}

BoundStencil Stencil::bind(const std::vector<StencilArgument>& arguments,
                           const BindOptions& options) const {
  const Binding binding =
      bind_arguments(state_->analysis, state_->boundaries, arguments, options.box);
  return Access::make<BoundStencil>(std::make_shared<BoundState>(
      state_.owner(), binding, state_->plan(binding, options.tiling), options));
}

std::string Stencil::source(const Type& element) const {
  return bind(sample_arguments(state_->analysis, element)).source();
}

const std::string& Stencil::text() const noexcept { return state_->text; }

const StencilOptions& Stencil::options() const noexcept { return state_->options; }

std::size_t Stencil::rank() const noexcept { return state_->analysis.rank; }

std::vector<std::string> Stencil::fields() const { return names_of(state_->analysis, Role::field); }

std::vector<std::string> Stencil::outputs() const {
  std::vector<std::string> names = fields();
  std::erase_if(names,
                [&](const auto& name) { return state_->analysis.find(name)->written.empty(); });
  return names;
}

std::vector<std::string> Stencil::scalars() const {
  return names_of(state_->analysis, Role::scalar);
}

std::vector<std::string> Stencil::reductions() const {
  return names_of(state_->analysis, Role::reduction);
}

}  // namespace kiln
