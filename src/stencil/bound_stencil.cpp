#include <bit>

#include "kiln/buffer.hpp"
#include "kiln/launch.hpp"
#include "stencil/emit.hpp"
#include "stencil/stencil_state.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"

namespace kiln {

using namespace detail;

struct detail::BoundState {
  const Symbol& symbol(std::string_view name, Symbol::Role role, std::string_view noun) const {
    const Symbol* const found = stencil->analysis.find(name);
    if (found == nullptr || found->role != role) {
      fail("{} has no {} named {}", stencil->options.name, noun, name);
    }
    return *found;
  }

  /// Finds the kernels for the stream's device, and room there for the reductions.
  const StencilKernels& prepare(StreamRef stream) {
    const Device wanted = stream.device();
    if (kernels && device == wanted) {
      return *kernels;
    }
    const StencilKernels found = stencil->kernels(plan, wanted.arch());
    const auto blocks = static_cast<std::size_t>(arguments.blocks);
    workspace = {stream, results.size() * (1 + blocks)};
    workspace.mark_exported();  // Any stream may run it later, and this one may be gone.
    std::uint64_t* word = &arguments.words[arguments.first_result];
    for (std::size_t slot = 0; slot < results.size(); ++slot) {
      *word++ = std::bit_cast<std::uint64_t>(results[slot] != nullptr ? results[slot]
                                                                      : workspace.data() + slot);
    }
    *word = std::bit_cast<std::uint64_t>(workspace.data() + results.size());
    device = wanted;
    return kernels.emplace(found);
  }

  std::shared_ptr<StencilState> stencil;
  Plan plan;
  Box box;
  std::vector<double*> results;

  std::mutex mutex;
  PackedArguments arguments;
  std::optional<Device> device;
  std::optional<StencilKernels> kernels;
  Buffer<double> workspace;  ///< The results that have no other place, then the partials.
};

BoundStencil detail::make_bound(const std::shared_ptr<StencilState>& stencil,
                                const Binding& binding, const Plan& plan) {
  auto state = std::make_shared<BoundState>();
  state->stencil = stencil;
  state->plan = plan;
  state->box = binding.box;
  state->results = binding.results;
  state->arguments = pack_arguments(plan, binding, stencil->boundaries);
  return Access::make<BoundStencil>(std::move(state));
}

void BoundStencil::run(StreamRef stream) const {
  const std::scoped_lock lock{state_->mutex};
  if (state_->arguments.blocks == 0 && state_->results.empty()) {
    return;
  }
  const StencilKernels& kernels = state_->prepare(stream);
  void* const arguments = state_->arguments.words.data();
  const Dim3 threads = tiling().threads;
  launch_unchecked(stream,
                   {.grid = state_->arguments.blocks, .block = threads.x * threads.y * threads.z},
                   kernels.sweep, &arguments);
  if (kernels.finish) {
    launch_unchecked(stream, {.block = finish_threads}, *kernels.finish, &arguments);
  }
}

void BoundStencil::set(std::string_view scalar, double value) const {
  const std::size_t slot = state_->symbol(scalar, Symbol::Role::scalar, "scalar").slot;
  const std::scoped_lock lock{state_->mutex};
  state_->arguments.words[state_->arguments.first_scalar + slot] =
      std::bit_cast<std::uint64_t>(value);
}

double BoundStencil::fetch(StreamRef stream, std::string_view reduction) const {
  const std::size_t slot = state_->symbol(reduction, Symbol::Role::reduction, "reduction").slot;
  const std::scoped_lock lock{state_->mutex};
  if (!state_->kernels || stream.is_capturing()) {
    fail("{} cannot be fetched before a sweep has run, or during a capture", reduction);
  }
  std::array<double, 1> value{};
  copy(stream,
       DeviceSpan{
           std::bit_cast<double*>(state_->arguments.words[state_->arguments.first_result + slot]),
           1},
       value);
  stream.synchronize();
  return value[0];
}

const Box& BoundStencil::box() const noexcept { return state_->box; }

const Tiling& BoundStencil::tiling() const noexcept { return state_->plan.tiling; }

std::string BoundStencil::source() const {
  return emit_source(state_->stencil->analysis, state_->stencil->boundaries, state_->plan);
}

}  // namespace kiln
