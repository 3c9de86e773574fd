#include "kiln/launch.hpp"

#include <optional>
#include <vector>

#include "runtime/arguments.hpp"
#include "runtime/capture.hpp"
#include "runtime/declared_shape.hpp"
#include "runtime/launch_limits.hpp"
#include "runtime/module_state.hpp"
#include "runtime/native_config.hpp"
#include "runtime/streams.hpp"

namespace kiln {

using namespace detail;

namespace {

/// The stream of a launch, with the kernel's function for that stream's context.
struct Destination {
  StreamRef stream;
  const Context* primary;  ///< The stream's context, if that is known to be a primary one.
  CUfunction function;
};

[[gnu::noinline]] Destination find_destination(StreamRef stream, KernelState& kernel) {
  const Context* const primary = StreamAccess::primary_of(stream);
  return {stream, primary,
          primary != nullptr ? kernel.function(StreamAccess::given_device(stream), *primary)
                             : reinterpret_cast<CUfunction>(kernel.handle)};
}

/// Uses the cached `CUfunction` where the stream's context is known. Otherwise the driver is given
/// the `CUkernel` and finds the function itself, which takes longer.
[[gnu::always_inline]] inline Destination destination_of(StreamRef stream, KernelState& kernel) {
  const auto device = static_cast<std::size_t>(StreamAccess::given_device(stream));
  if (device < kernel.devices.size()) {
    const KernelState::OnDevice& known = kernel.devices[device];
    const Context* const primary = known.context.load(std::memory_order_acquire);
    if (primary != nullptr && (is_default(stream) || StreamAccess::was_made_in(stream, *primary)) &&
        primary->is_alive(kernel.api)) [[likely]] {
      return {stream, primary, known.function.load(std::memory_order_relaxed)};
    }
  } else if (!is_default(stream) && StreamAccess::given_device(stream) < 0) {
    return {stream, nullptr, reinterpret_cast<CUfunction>(kernel.handle)};
  }
  return find_destination(stream, kernel);
}

[[noreturn, gnu::noinline]] void fail_launch(CUresult result, StreamRef stream,
                                             const LaunchConfig& config, const Kernel& kernel) {
  if (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES ||
      result == CUDA_ERROR_INVALID_CLUSTER_SIZE || result == CUDA_ERROR_NOT_SUPPORTED ||
      result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE) {
    check_limits(kernel, stream.device(), config);
    check_residency(kernel, stream.device(), config);
  }
  fail_in_driver(result, "launch " + kernel.name());
}

[[gnu::noinline]] void keep_for_graph(StreamRef stream, const Kernel& kernel,
                                      void* const* arguments) {
  if (const auto graph = graph_resources_of(stream)) {
    graph->keep(Access::state(kernel).owner());
    for (const Parameter& parameter : kernel.signature().parameters) {
      graph->keep_pointees(*arguments++, parameter.type.size);
    }
  }
}

[[gnu::noinline]] CUresult launch_with_attributes(const Destination& to, const LaunchConfig& config,
                                                  void** arguments) {
  return driver().cuLaunchKernelEx(NativeConfig{config, to.stream.handle()}.get(), to.function,
                                   arguments, nullptr);
}

[[gnu::always_inline]] inline void submit(const Destination& to, const LaunchConfig& config,
                                          const Kernel& kernel, void** arguments) {
  const Driver& api = state_of(kernel).api;
  CUstream stream = to.stream.handle();
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (stream != CU_STREAM_LEGACY) {
    api.cuStreamIsCapturing(stream, &status);
  }
  const CUresult result =
      config.cooperative || config.dependent || config.cluster_blocks != Dim3{}
          ? launch_with_attributes(to, config, arguments)
          : api.cuLaunchKernel(to.function, config.grid.x, config.grid.y, config.grid.z,
                               config.block.x, config.block.y, config.block.z,
                               static_cast<unsigned>(config.shared_memory), stream, arguments,
                               nullptr);
  if (result != CUDA_SUCCESS) [[unlikely]] {
    fail_launch(result, to.stream, config, kernel);
  }
  if (status == CU_STREAM_CAPTURE_STATUS_ACTIVE) [[unlikely]] {
    keep_for_graph(to.stream, kernel, arguments);
  }
}

[[gnu::noinline]] void prepare_and_submit(const Destination& to, const LaunchConfig& config,
                                          const Kernel& kernel, void** arguments) {
  KernelState& state = state_of(kernel);
  if (state.needs_checks) {
    state.module.check_use(state, to.stream.device());
  }
  std::optional<ContextScope> scope;
  if (is_default(to.stream)) {
    scope.emplace(to.primary != nullptr ? to.primary->handle : current_context());
  }
  if (state.needs_no_opt_in(config)) {
    submit(to, config, kernel, arguments);
  } else {
    const LaunchConfig adapted = with_declared_shape(state, config);
    state.opt_in(to.stream.device(), adapted);
    submit(to, adapted, kernel, arguments);
  }
}

[[gnu::always_inline]] inline void launch_on(StreamRef stream, const LaunchConfig& config,
                                             const Kernel& kernel, std::span<const Argument> given,
                                             void** addresses) {
  if (config.grid.x == 0 || config.grid.y == 0 || config.grid.z == 0) {
    return;
  }
  KernelState& state = state_of(kernel);
  const Destination to = destination_of(stream, state);
  const Context* alive = to.primary;
  for (const Argument& argument : given) {
    if (argument.context != nullptr && argument.context != alive) {
      if (!argument.context->is_alive(state.api)) [[unlikely]] {
        fail_after_reset("buffer");
      }
      alive = argument.context;
    }
  }
  if (state.needs_no_opt_in(config) && !state.needs_checks.load(std::memory_order_relaxed) &&
      !is_default(stream)) [[likely]] {
    submit(to, config, kernel, addresses);
  } else {
    prepare_and_submit(to, config, kernel, addresses);
  }
}

[[gnu::noinline]] void bind_rest_and_launch(StreamRef stream, const LaunchConfig& config,
                                            const Kernel& kernel, std::span<Argument> arguments,
                                            std::size_t first, void** addresses) {
  PackedViews views;
  bind_arguments(kernel.info(), arguments, first, addresses, views);
  launch_on(stream, config, kernel, arguments, addresses);
}

}  // namespace

void launch_unchecked(StreamRef stream, const LaunchConfig& config, const Kernel& kernel,
                      void* const* arguments) {
  launch_on(stream, config, kernel, {}, const_cast<void**>(arguments));
}

void detail::launch(StreamRef stream, const LaunchConfig& config, const Kernel& kernel,
                    std::span<Argument> arguments, void** addresses) {
  const CompactSignature& compact_signature = state_of(kernel).compact_signature;
  if (const std::size_t bound = compact_signature.bind(arguments, addresses);
      bound == arguments.size() && bound == compact_signature.count()) [[likely]] {
    launch_on(stream, config, kernel, arguments, addresses);
  } else {
    bind_rest_and_launch(stream, config, kernel, arguments, bound, addresses);
  }
}

void launch(StreamRef stream, const LaunchConfig& config, const Kernel& kernel,
            const ArgumentList& arguments) {
  const auto launch_from = [&](auto& packed, auto& addresses) {
    std::size_t count = 0;
    for (const auto& entry : Access::state(arguments)) {
      Argument& argument = *std::construct_at(&packed[count++], entry.argument);
      argument.type = &entry.type;
      if (argument.form == Argument::Form::object || argument.form == Argument::Form::numbers) {
        argument.value.address = entry.object.data();
      } else if (argument.form == Argument::Form::array) {
        argument.value.address = entry.array.get();
      }
    }
    detail::launch(stream, config, kernel, {packed.data(), count}, addresses.data());
  };

  constexpr std::size_t on_stack = 64;
  if (arguments.size() <= on_stack) {
    ArgumentRoom<on_stack> room;
    std::array<void*, on_stack> addresses;
    launch_from(room.arguments, addresses);
  } else {
    std::vector<Argument> packed(arguments.size());
    std::vector<void*> addresses(arguments.size());
    launch_from(packed, addresses);
  }
}

}  // namespace kiln
