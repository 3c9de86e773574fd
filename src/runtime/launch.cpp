#include "kiln/launch.hpp"

#include <vector>

#include "runtime/arguments.hpp"
#include "runtime/kernel_state.hpp"
#include "runtime/launch_limits.hpp"
#include "runtime/native_config.hpp"
#include "runtime/streams.hpp"

namespace kiln {

using namespace detail;

namespace {

[[gnu::always_inline]] inline CUresult submit(StreamRef target, const LaunchConfig& config,
                                              KernelState& kernel, void** arguments) {
  // Given a CUkernel, the driver finds the function for the stream's context, but takes 100 ns.
  const int device = StreamAccess::primary_device(target);
  CUfunction function =
      device >= 0 ? kernel.function(device) : reinterpret_cast<CUfunction>(kernel.handle);
  CUstream stream = target.handle();
  if (config.cooperative || config.dependent || config.cluster_blocks != Dim3{}) {
    return kernel.api.cuLaunchKernelEx(NativeConfig{config, stream}.get(), function, arguments,
                                       nullptr);
  }
  return kernel.api.cuLaunchKernel(
      function, config.grid.x, config.grid.y, config.grid.z, config.block.x, config.block.y,
      config.block.z, static_cast<unsigned>(config.shared_memory), stream, arguments, nullptr);
}

[[noreturn]] void fail_launch(CUresult result, StreamRef stream, const LaunchConfig& config,
                              const Kernel& kernel) {
  if (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES ||
      result == CUDA_ERROR_INVALID_CLUSTER_SIZE || result == CUDA_ERROR_NOT_SUPPORTED ||
      result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE) {
    check_limits(kernel, stream.device(), config);
    check_residency(kernel, stream.device(), config);
  }
  fail_in_driver(result, "launch " + kernel.name());
}

void keep_for_graph(StreamRef stream, const Kernel& kernel, void* const* arguments) {
  if (keep(stream, {Access::state(kernel).owner(), state_of(kernel).module})) {
    for (const Parameter& parameter : kernel.signature().parameters) {
      keep_pointees(stream, *arguments++, parameter.type.size);
    }
  }
}

}  // namespace

void launch_unchecked(StreamRef stream, const LaunchConfig& config, const Kernel& kernel,
                      void* const* arguments) {
  if (config.grid.x == 0 || config.grid.y == 0 || config.grid.z == 0) {
    return;
  }
  KernelState& state = state_of(kernel);
  if (!state.is_modest(config)) {
    state.opt_in(stream.device(), config);
  }
  CUresult result{};
  if (is_default(stream)) {
    const ContextScope scope{stream.context()};
    result = submit(stream, config, state, const_cast<void**>(arguments));
  } else {
    result = submit(stream, config, state, const_cast<void**>(arguments));
  }
  if (result != CUDA_SUCCESS) [[unlikely]] {
    fail_launch(result, stream, config, kernel);
  }
  if (any_capture()) [[unlikely]] {
    keep_for_graph(stream, kernel, arguments);
  }
}

void detail::launch(StreamRef stream, const LaunchConfig& config, const Kernel& kernel,
                    std::span<Argument> arguments, void** addresses) {
  PackedViews views;
  bind_arguments(state_of(kernel).info, arguments, addresses, views);
  launch_unchecked(stream, config, kernel, addresses);
}

void launch(StreamRef stream, const LaunchConfig& config, const Kernel& kernel,
            const ArgumentList& arguments) {
  const auto launch_from = [&](auto& packed, auto& addresses) {
    std::size_t count = 0;
    for (const auto& entry : Access::state(arguments)) {
      Argument& argument = packed[count++] = entry.argument;
      argument.type = &entry.type;
      if (argument.form == Argument::Form::object) {
        argument.value.address = entry.object.data();
      } else if (argument.form == Argument::Form::array) {
        argument.value.address = entry.array.get();
      }
    }
    detail::launch(stream, config, kernel, {packed.data(), count}, addresses.data());
  };

  constexpr std::size_t on_stack = 64;
  if (arguments.size() <= on_stack) {
    std::array<Argument, on_stack> packed;
    std::array<void*, on_stack> addresses;
    launch_from(packed, addresses);
  } else {
    std::vector<Argument> packed(arguments.size());
    std::vector<void*> addresses(arguments.size());
    launch_from(packed, addresses);
  }
}

}  // namespace kiln
