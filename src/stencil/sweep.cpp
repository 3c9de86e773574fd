#include "stencil/sweep.hpp"

#include <bit>

#include "kiln/launch.hpp"
#include "toolkit/context.hpp"

namespace kiln::detail {

const StencilKernels& Sweep::prepare(StreamRef stream) {
  const Device wanted = stream.device();
  if (kernels_ && device_ == wanted) {
    context_->require_alive("bound stencil");
    return *kernels_;
  }
  const StencilKernels found = stencil_->kernels(plan_, wanted);
  constexpr int l2_cache_size = 38;  // The CUdevice_attribute.
  kernels_.reset();
  arguments_ = pack_arguments(stencil_->analysis, plan_, binding_, stencil_->boundaries,
                              wanted.attribute(l2_cache_size));
  if (found.finish) {
    const std::size_t count = binding_.results.size();
    const auto blocks = static_cast<std::size_t>(arguments_.blocks);
    double* const room = workspace_.emplace(stream, count * (1 + blocks)).data();
    std::uint64_t* word = &arguments_.words[arguments_.first_result];
    for (std::size_t slot = 0; slot < count; ++slot) {
      double* const given = binding_.results[slot];
      *word++ = std::bit_cast<std::uint64_t>(given != nullptr ? given : room + slot);
    }
    *word = std::bit_cast<std::uint64_t>(room + count);
  }
  device_ = wanted;
  context_ = &primary_context(wanted.id());
  return kernels_.emplace(found);
}

void Sweep::run(StreamRef stream, bool reduces) {
  if (!kernels_ && binding_.is_empty() && binding_.results.empty()) {
    return;
  }
  const StencilKernels& kernels = prepare(stream);
  void* const arguments = arguments_.words.data();
  const Dim3 threads = plan_.tiling.threads;
  launch_unchecked(stream, {.grid = arguments_.blocks, .block = threads.x * threads.y * threads.z},
                   kernels.sweep, &arguments);
  if (kernels.finish && reduces) {
    launch_unchecked(stream, {.block = finish_threads}, *kernels.finish, &arguments);
    note_use(stream);
  }
}

void Sweep::note_use(StreamRef stream) {
  if (workspace_) {
    workspace_->note_use(stream);
  }
}

void Sweep::set_scalar(std::size_t slot, double value) {
  binding_.scalars[slot] = value;
  if (kernels_) {
    arguments_.words[arguments_.first_scalar + slot] = std::bit_cast<std::uint64_t>(value);
  }
}

double* Sweep::result(std::size_t slot) const {
  return std::bit_cast<double*>(arguments_.words[arguments_.first_result + slot]);
}

}  // namespace kiln::detail
