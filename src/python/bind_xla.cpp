// The FFI handler that XLA calls for kiln.jax. All that needs Python is done while JAX traces, and
// is registered under a key, which the compiled code passes back.

#include <mutex>
#include <unordered_map>

#include "python/bind.hpp"
#include "python/launch.hpp"
#include "python/stencil_function.hpp"
#include "python/xla.hpp"

namespace kiln::bindings {
namespace {

/// The addresses of a call's operands, and then those of its results.
using Addresses = std::span<void* const>;

struct XlaCallback {
  std::size_t buffers;
  std::function<void(StreamRef, Addresses)> enqueue;
};

/// The callbacks by key. None is ever removed, as XLA does not say when it drops its code.
class XlaRegistry {
 public:
  /// Never destroyed, as XLA's threads may outlast Python.
  static XlaRegistry& all() {
    static auto* const registry = new XlaRegistry;
    return *registry;
  }

  void add(std::int64_t key, const XlaCallback& callback) {
    const std::scoped_lock lock{mutex_};
    callbacks_.try_emplace(key, callback);
  }

  const XlaCallback& at(std::int64_t key, std::size_t buffers) {
    const std::scoped_lock lock{mutex_};
    const auto found = callbacks_.find(key);
    if (found == callbacks_.end() || found->second.buffers != buffers) {
      fail("this process has not traced that call of kiln.jax, so compiled code cannot use it");
    }
    return found->second;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::int64_t, XlaCallback> callbacks_;
};

template <bool can_be_captured>
xla::Error* handle_call(const xla::Call* call) noexcept try {
  if (xla::Extension* const first = call->head.extensions;
      first != nullptr && first->type == xla::MetadataQuery::type) {
    xla::Metadata& metadata = *reinterpret_cast<xla::MetadataQuery*>(first)->metadata;
    metadata.version = {};
    metadata.traits = can_be_captured ? xla::Metadata::can_be_captured : 0;
    return nullptr;
  }
  xla::StreamQuery query{.context = call->context};
  if (xla::Error* const error = call->api->get_stream(&query)) {
    return error;
  }
  std::vector<void*> addresses;
  for (const xla::Buffers& buffers : {call->operands, call->results}) {
    std::transform(buffers.all, buffers.all + buffers.count, std::back_inserter(addresses),
                   [](const xla::Buffer* buffer) { return buffer->data; });
  }
  const std::int64_t key = *static_cast<const std::int64_t*>(call->attributes.all[0]->value);
  XlaRegistry::all()
      .at(key, addresses.size())
      .enqueue(static_cast<CUstream_st*>(query.stream), addresses);
  return nullptr;
} catch (const std::exception& error) {
  xla::NewError arguments{.message = error.what()};
  return call->api->create_error(&arguments);
}

AnyArrayView placed_at(const void* address, const AnyArrayView& array) {
  return {address, array.element(), array.shape(), array.strides(), array.is_read_only()};
}

/// A launch whose arguments are all known, except for the arrays' addresses.
class XlaLaunch {
 public:
  /// `arrays` maps the index of each array argument to its description and its buffer's number.
  XlaLaunch(const LaunchConfig& config, Kernel kernel, const nb::tuple& values,
            const nb::dict& arrays)
      : config_{config}, kernel_{std::move(kernel)}, arguments_(values.size()) {
    const std::vector<Parameter>& parameters = kernel_.signature().parameters;
    for (std::size_t index = 0; values.size() == parameters.size() && index < values.size();
         ++index) {
      if (const nb::int_ place{index}; arrays.contains(place)) {
        slots_.push_back(
            {index, nb::cast<std::size_t>(arrays[place][1]), read_description(arrays[place][0])});
      } else {
        arguments_[index] = read_constant(values[index], kernel_, index, scalars_);
      }
    }
  }

  /// With no addresses it only checks the arguments.
  void enqueue(StreamRef stream, Addresses addresses) const {
    std::vector<detail::Argument> arguments = arguments_;
    std::vector<AnyArrayView> views;
    views.reserve(slots_.size());
    for (const auto& [index, buffer, view] : slots_) {
      arguments[index] = detail::make_argument(
          views.emplace_back(addresses.empty() ? view : placed_at(addresses[buffer], view)));
    }
    std::vector<void*> values_for_driver(arguments.size());
    detail::launch(stream,
                   addresses.empty() ? LaunchConfig{.grid = 0, .block = config_.block} : config_,
                   kernel_, arguments, values_for_driver.data());
  }

 private:
  struct Slot {
    std::size_t index;
    std::size_t buffer;
    AnyArrayView view;
  };

  LaunchConfig config_;
  Kernel kernel_;
  Scalars scalars_;
  std::vector<detail::Argument> arguments_;
  std::vector<Slot> slots_;
};

void add_launch(std::int64_t key, std::size_t buffers, const LaunchConfig& config,
                const Closable<Kernel>& kernel, const nb::tuple& values, const nb::dict& arrays) {
  const auto launch = std::make_shared<const XlaLaunch>(config, kernel.get(), values, arrays);
  without_gil([&] { launch->enqueue(Stream{}, {}); });
  XlaRegistry::all().add(key, {buffers, std::bind_front(&XlaLaunch::enqueue, launch)});
}

/// Gives each described array that has values the next of the addresses.
std::vector<StencilArgument> with_addresses(std::vector<StencilArgument> arguments,
                                            Addresses& rest) {
  for (StencilArgument& argument : arguments) {
    if (auto* const array = std::get_if<AnyArrayView>(&argument.value);
        array != nullptr && array->address() != nullptr) {
      *array = placed_at(rest.front(), *array);
      rest = rest.subspan(1);
    }
  }
  return arguments;
}

/// Registers a forward or backward run of a stencil. Its buffers are the arguments, the seeds, the
/// checkpoints and the outputs. The checkpoints are thus the first result of a forward run, and the
/// last operand of a backward one.
void add_function(std::int64_t key, std::size_t buffers, const StencilFunction& function,
                  const nb::dict& values, const std::optional<nb::dict>& seed_values,
                  const nb::dict& output_values) {
  auto enqueue = [function, arguments = read_described(values),
                  is_backward = seed_values.has_value(),
                  seeds = read_described(seed_values.value_or(nb::dict{})),
                  outputs = read_described(output_values)](StreamRef stream, Addresses rest) {
    const Gradient gradient = function.on(with_addresses(arguments, rest));
    const std::vector<StencilArgument> placed_seeds = with_addresses(seeds, rest);
    const DeviceSpan checkpoints{static_cast<std::byte*>(rest.front()),
                                 gradient.checkpoint_bytes()};
    rest = rest.subspan(1);
    NamedArrays written;
    for (const StencilArgument& output : with_addresses(outputs, rest)) {
      written.emplace(output.name, std::get<AnyArrayView>(output.value));
    }
    if (is_backward) {
      gradient.backward(stream, placed_seeds, written, checkpoints);
    } else {
      gradient.forward(stream, written, checkpoints);
    }
  };
  XlaRegistry::all().add(key, {buffers, std::move(enqueue)});
}

}  // namespace

void bind_xla(nb::module_& module) {
  module.def(
      "xla_handler",
      [](bool can_be_captured) -> AnyObject {
        return nb::object{nb::capsule{
            reinterpret_cast<void*>(can_be_captured ? &handle_call<true> : &handle_call<false>)}};
      },
      "can_be_captured"_a, "For kiln.jax.");
  module.def("add_xla_launch", &add_launch, "key"_a, "buffers"_a, "config"_a, "kernel"_a,
             "values"_a, "arrays"_a, "For kiln.jax.");
  module.def("add_xla_function", &add_function, "key"_a, "buffers"_a, "function"_a, "arguments"_a,
             "seeds"_a.none(), "outputs"_a, "For kiln.jax.");
}

}  // namespace kiln::bindings
