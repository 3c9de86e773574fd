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

/// A stream, with its context if that is known to be a primary one.
struct Destination {
  StreamRef stream;
  const Context* primary = StreamAccess::primary_of(stream);
};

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

[[gnu::noinline]] void keep_for_graph(StreamRef stream, const Kernel& kernel,
                                      void* const* arguments) {
  if (const auto graph = holdings_of(stream)) {
    graph->keep(Access::state(kernel).owner());
    for (const Parameter& parameter : kernel.signature().parameters) {
      graph->keep_pointees(*arguments++, parameter.type.size);
    }
  }
}

[[gnu::always_inline]] inline void submit(StreamRef target, CUfunction function,
                                          const LaunchConfig& config, const Kernel& kernel,
                                          void** arguments) {
  const Driver& api = state_of(kernel).api;
  CUstream stream = target.handle();
  const CUresult result =
      config.cooperative || config.dependent || config.cluster_blocks != Dim3{}
          ? api.cuLaunchKernelEx(NativeConfig{config, stream}.get(), function, arguments, nullptr)
          : api.cuLaunchKernel(function, config.grid.x, config.grid.y, config.grid.z,
                               config.block.x, config.block.y, config.block.z,
                               static_cast<unsigned>(config.shared_memory), stream, arguments,
                               nullptr);
  if (result != CUDA_SUCCESS) [[unlikely]] {
    fail_launch(result, target, config, kernel);
  }
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (stream != CU_STREAM_LEGACY) {
    api.cuStreamIsCapturing(stream, &status);
  }
  if (status == CU_STREAM_CAPTURE_STATUS_ACTIVE) [[unlikely]] {
    keep_for_graph(target, kernel, arguments);
  }
}

void launch_on(const Destination& to, const LaunchConfig& config, const Kernel& kernel,
               void** arguments) {
  if (config.grid.x == 0 || config.grid.y == 0 || config.grid.z == 0) {
    return;
  }
  KernelState& state = state_of(kernel);
  if (state.module.needs_checks()) {
    state.module.check_use(state, to.stream.device());
  }
  // Given a CUkernel, the driver finds the function for the stream's context, but takes longer.
  CUfunction function = to.primary != nullptr
                            ? state.function(StreamAccess::given_device(to.stream), *to.primary)
                            : reinterpret_cast<CUfunction>(state.handle);
  std::optional<ContextScope> scope;
  if (is_default(to.stream)) {
    scope.emplace(to.primary != nullptr ? to.primary->handle : current_context());
  }
  if (state.is_modest(config)) {
    submit(to.stream, function, config, kernel, arguments);
  } else {
    const LaunchConfig adapted = with_declared_shape(state, config);
    state.opt_in(to.stream.device(), adapted);
    submit(to.stream, function, adapted, kernel, arguments);
  }
}

}  // namespace

void launch_unchecked(StreamRef stream, const LaunchConfig& config, const Kernel& kernel,
                      void* const* arguments) {
  launch_on({stream}, config, kernel, const_cast<void**>(arguments));
}

void detail::launch(StreamRef stream, const LaunchConfig& config, const Kernel& kernel,
                    std::span<Argument> arguments, void** addresses) {
  PackedViews views;
  bind_arguments(state_of(kernel).info, arguments, addresses, views);
  const Destination to{stream};
  const Context* alive = to.primary;
  for (const Argument& argument : arguments) {
    if (argument.context != nullptr && argument.context != alive) {
      argument.context->require_alive("buffer");
      alive = argument.context;
    }
  }
  launch_on(to, config, kernel, addresses);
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
