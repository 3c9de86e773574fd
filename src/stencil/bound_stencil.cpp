#include <bit>

#include "kiln/buffer.hpp"
#include "kiln/launch.hpp"
#include "stencil/emit.hpp"
#include "stencil/packing.hpp"
#include "stencil/stencil_state.hpp"
#include "stencil/workspace.hpp"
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
    const StencilKernels found = stencil->kernels(plan, wanted);
    constexpr int l2_cache_size = 38;  // The CUdevice_attribute.
    kernels.reset();
    arguments = pack_arguments(stencil->analysis, plan, binding, stencil->boundaries,
                               wanted.attribute(l2_cache_size));
    if (found.reducing) {
      const std::size_t count = binding.results.size();
      const auto blocks = static_cast<std::size_t>(arguments.blocks);
      double* const room =
          workspace.emplace(stream, count * (1 + blocks), found.reducing->home).data();
      std::uint64_t* word = &arguments.words[arguments.first_result];
      for (std::size_t slot = 0; slot < count; ++slot) {
        double* const given = binding.results[slot];
        *word++ = std::bit_cast<std::uint64_t>(given != nullptr ? given : room + slot);
      }
      *word = std::bit_cast<std::uint64_t>(room + count);
    }
    device = wanted;
    return kernels.emplace(found);
  }

  std::shared_ptr<StencilState> stencil;
  Plan plan;

  std::mutex mutex;
  Binding binding;
  PackedArguments arguments;
  std::optional<Device> device;
  std::optional<StencilKernels> kernels;
  std::optional<Workspace> workspace;  ///< The results that have no other place, then the partials.
};

BoundStencil detail::make_bound(const std::shared_ptr<StencilState>& stencil,
                                const Binding& binding, const Plan& plan) {
  auto state = std::make_shared<BoundState>();
  state->stencil = stencil;
  state->plan = plan;
  state->binding = binding;
  return Access::make<BoundStencil>(std::move(state));
}

void BoundStencil::run(StreamRef stream) const {
  const std::scoped_lock lock{state_->mutex};
  if (!state_->kernels && state_->binding.is_empty() && state_->binding.results.empty()) {
    return;
  }
  const StencilKernels& kernels = state_->prepare(stream);
  void* const arguments = state_->arguments.words.data();
  const Dim3 threads = tiling().threads;
  launch_unchecked(stream,
                   {.grid = state_->arguments.blocks, .block = threads.x * threads.y * threads.z},
                   kernels.sweep, &arguments);
  if (kernels.reducing && state_->workspace) {
    launch_unchecked(stream, {.block = finish_threads}, kernels.reducing->finish, &arguments);
    state_->workspace->note_use(stream);
  }
}

void BoundStencil::set(std::string_view scalar, double value) const {
  const std::size_t slot = state_->symbol(scalar, Symbol::Role::scalar, "scalar").slot;
  const std::scoped_lock lock{state_->mutex};
  state_->binding.scalars[slot] = value;
  if (state_->kernels) {
    state_->arguments.words[state_->arguments.first_scalar + slot] =
        std::bit_cast<std::uint64_t>(value);
  }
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

const Box& BoundStencil::box() const noexcept { return state_->binding.box; }

const Tiling& BoundStencil::tiling() const noexcept { return state_->plan.tiling; }

std::string BoundStencil::source() const {
  return emit_source(state_->stencil->analysis, state_->stencil->boundaries, state_->plan);
}

}  // namespace kiln
