// StencilFunction, which `kiln.torch.apply` and `kiln.jax.apply` call.

#include "python/bind.hpp"
#include "python/elements.hpp"
#include "python/stencil_function.hpp"

namespace kiln::bindings {
namespace {

/// Reads arguments by name. Each that is no float is read by `read_array(name, value)`.
std::vector<StencilArgument> read_named(const nb::dict& values, const auto& read_array) {
  std::vector<StencilArgument> arguments;
  for (const auto [key, value] : values) {
    const auto name = nb::cast<std::string>(key);
    arguments.push_back(PyFloat_Check(value.ptr())
                            ? StencilArgument{name, nb::cast<double>(value)}
                            : StencilArgument{name, read_array(name, value)});
  }
  return arguments;
}

/// The arrays of one call, all of which its work waits for.
class CallReader {
 public:
  explicit CallReader(const nb::list& arrays)
      : work_{nb::none(), std::span{PySequence_Fast_ITEMS(arrays.ptr()), arrays.size()}} {}

  std::vector<StencilArgument> inputs(const nb::dict& values) {
    return read_named(values, [&](const std::string& name, nb::handle value) {
      return work_.require_device_view(name, value, false);
    });
  }

  NamedArrays outputs(const nb::dict& values) {
    NamedArrays arrays;
    for (const auto [key, value] : values) {
      const auto name = nb::cast<std::string>(key);
      arrays.emplace(name, work_.require_device_view(name, value, true));
    }
    return arrays;
  }

  DeviceSpan<std::byte> checkpoints(nb::handle array, bool to_write) {
    const AnyArrayView view = work_.require_device_view("the checkpoints", array, to_write);
    return {static_cast<std::byte*>(const_cast<void*>(view.address())), view.size()};
  }

  void submit(const auto& enqueue) { work_.submit_compiling(enqueue); }

 private:
  StreamWork work_;
};

void make_function(StencilFunction* self, const PyStencil& stencil, std::vector<std::string> by,
                   std::int64_t steps, Feed feed, std::optional<std::size_t> memory) {
  const ConfiguredStencil configured = stencil.get();
  new (self) StencilFunction{configured.stencil,
                             {.by = std::move(by),
                              .steps = steps,
                              .feed = std::move(feed),
                              .memory = memory,
                              .box = configured.options.box,
                              .first_step = configured.options.first_step}};
}

using Planned =
    KILN_ANNOTATED("tuple[dict[str, tuple[typing.Any, tuple[int, ...], tuple[int, ...]]], int]");

Planned plan_function(const StencilFunction& self, const nb::dict& values) {
  const Gradient gradient =
      without_gil([&, arguments = read_described(values)] { return self.on(arguments); });
  const nb::dict results;
  for (const auto& [name, prototype] : gradient.results()) {
    results[nb::cast(name)] =
        nb::make_tuple(dtype_of(prototype.element()), to_python(prototype.shape()),
                       to_python(prototype.strides()));
  }
  return nb::object{nb::make_tuple(results, gradient.checkpoint_bytes())};
}

void run_forward(const StencilFunction& self, const nb::dict& values, const nb::dict& results,
                 const AnyObject& checkpoints) {
  CallReader reader{values.values()};
  reader.submit([&, arguments = reader.inputs(values), outputs = reader.outputs(results),
                 storage = reader.checkpoints(checkpoints, true)](StreamRef stream) {
    self.on(arguments).forward(stream, outputs, storage);
  });
}

void run_backward(const StencilFunction& self, const nb::dict& values, const nb::dict& seeds,
                  const nb::dict& gradients, const AnyObject& checkpoints) {
  CallReader reader{values.values()};
  reader.submit([&, arguments = reader.inputs(values), given = reader.inputs(seeds),
                 outputs = reader.outputs(gradients),
                 storage = reader.checkpoints(checkpoints, false)](StreamRef stream) {
    self.on(arguments).backward(stream, given, outputs, storage);
  });
}

}  // namespace

AnyArrayView read_description(nb::handle description) {
  constexpr std::uintptr_t placeholder = 1 << 20;
  return {std::bit_cast<void*>(nb::cast<bool>(description[3]) ? placeholder : 0),
          element_of(to_dtype(description[0])), to_extents(description[1], "a shape"),
          to_extents(description[2], "the strides")};
}

std::vector<StencilArgument> read_described(const nb::dict& values) {
  return read_named(values,
                    [](const std::string&, nb::handle value) { return read_description(value); });
}

void bind_functions(nb::module_& module) {
  nb::class_<StencilFunction>{module, "StencilFunction", "For kiln.torch and kiln.jax."}
      .def("__init__", &make_function, "stencil"_a, "by"_a, "steps"_a, "feed"_a, "memory"_a.none())
      .def("plan", &plan_function, "described"_a,
           "The dtype, shape and strides of each result, and the bytes of the checkpoints.")
      .def("forward", &run_forward, "arguments"_a, "results"_a, "checkpoints"_a, "Takes the steps.")
      .def("backward", &run_backward, "arguments"_a, "seeds"_a, "gradients"_a, "checkpoints"_a,
           "Writes the gradients.");
}

}  // namespace kiln::bindings
