#include "kiln/stencil.hpp"

#include <algorithm>
#include <bit>

#include "stencil/front/syntax.hpp"
#include "stencil/run/bound_state.hpp"
#include "support/access.hpp"
#include "support/file.hpp"

namespace kiln {

using namespace detail;

namespace {

template <class Symbol>
std::vector<std::string> names_of(const std::vector<Symbol>& symbols) {
  std::vector<std::string> names(symbols.size());
  std::ranges::transform(symbols, names.begin(), &Symbol::name);
  return names;
}

/// Typical arguments, at addresses that are never used, for printing a stencil that is not bound.
/// Components are not interleaved.
std::vector<StencilArgument> sample_arguments(const ir::Program& program, const Type& element) {
  const std::int64_t extent = std::to_array({1 << 24, 8192, 512}).at(program.rank - 1);
  std::vector<StencilArgument> arguments;
  for (const ir::Field& field : program.fields) {
    std::vector<std::int64_t> shape(program.rank, extent);
    const Extents c_order = AnyArrayView{nullptr, element, shape}.strides();
    std::vector strides(c_order.begin(), c_order.end());
    if (field.components > 0) {
      shape.push_back(field.components);
      strides.push_back(strides.front() * extent);
    }
    void* const address = std::bit_cast<void*>((arguments.size() + 1) << 44);
    arguments.emplace_back(field.name, AnyArrayView{address, element, shape, strides});
  }
  for (const ir::Scalar& scalar : program.scalars) {
    arguments.emplace_back(scalar.name, 0);
  }
  const auto add = [&](const ir::Symbol& symbol, const Type& type, const Extents& shape) {
    arguments.emplace_back(
        symbol.name, AnyArrayView{std::bit_cast<void*>((arguments.size() + 1) << 44), type, shape});
  };
  for (const ir::Series& series : program.series) {
    add(series, ir::slot_of(program.reductions, series.name) ? type_of<double>() : element, {1});
  }
  for (const ir::PointSet& points : program.points) {
    add(points, type_of<int>(), {1, static_cast<std::int64_t>(program.rank)});
  }
  return arguments;
}

}  // namespace

std::string_view to_string(Boundary boundary) noexcept {
  constexpr auto names = std::to_array<std::string_view>(
      {"ghost", "reflect", "mirror", "nearest", "wrap", "constant", "odd"});
  return names[static_cast<std::size_t>(boundary) % names.size()];
}

Stencil::Stencil(std::string_view text, StencilOptions options)
    : state_{std::make_shared<StencilState>(text, std::move(options))} {}

Stencil Stencil::from_file(const fs::path& path, StencilOptions options) {
  options.name = options.name.empty() ? path.native() : options.name;
  return Stencil{read_file(path, max_stencil_size), std::move(options)};
}

BoundStencil Stencil::bind(const std::vector<StencilArgument>& arguments,
                           const BindOptions& options) const {
  std::shared_ptr<BoundState> state = state_->idle.take(arguments, options);
  if (!state) {
    state = std::make_shared<BoundState>(*state_, arguments, options);
  }
  BoundState* const address = state.get();
  auto put_back = [stencil = state_.owner(), idle = std::move(state)](
                      BoundState* /*same*/) mutable { stencil->idle.put(std::move(idle)); };
  return Access::make<BoundStencil>(std::shared_ptr<BoundState>{address, std::move(put_back)});
}

std::string Stencil::source(const Type& element) const {
  return bind(sample_arguments(state_->program, element)).source();
}

std::string Stencil::ir(const Type& element) const {
  const BoundStencil bound = bind(sample_arguments(state_->program, element));
  return to_string(Access::state(bound)->plans->program);
}

std::string Stencil::schedule(const Type& element) const {
  return bind(sample_arguments(state_->program, element)).schedule();
}

const std::string& Stencil::text() const noexcept { return state_->text; }

const StencilOptions& Stencil::options() const noexcept { return state_->options; }

std::size_t Stencil::rank() const noexcept { return state_->program.rank; }

std::vector<std::string> Stencil::fields() const { return names_of(state_->program.fields); }

std::vector<std::string> Stencil::outputs() const {
  std::vector<std::string> names;
  for (const ir::Field& field : state_->program.fields) {
    if (!field.written.empty()) {
      names.push_back(field.name);
    }
  }
  return names;
}

std::vector<std::string> Stencil::scalars() const { return names_of(state_->program.scalars); }

std::vector<std::string> Stencil::reductions() const {
  return names_of(state_->program.reductions);
}

std::vector<std::string> Stencil::series() const { return names_of(state_->program.series); }

std::vector<std::string> Stencil::output_series() const {
  std::vector<ir::Series> written = state_->program.series;
  std::erase_if(written, [](const ir::Series& series) { return !series.is_written; });
  return names_of(written);
}

std::vector<std::string> Stencil::points() const { return names_of(state_->program.points); }

std::vector<std::string> Stencil::intermediates() const { return state_->lowered.intermediates; }

}  // namespace kiln
