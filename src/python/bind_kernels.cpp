// Module, Kernel, LaunchConfig and launch.

#include "python/bind.hpp"
#include "python/buffer.hpp"
#include "python/elements.hpp"
#include "python/launch.hpp"
#include "python/quick_launch.hpp"
#include "python/streams.hpp"

namespace kiln::bindings {
namespace {

using PyModule = Closable<Module>;

void make_config(LaunchConfig* self, const ShapeObject& grid, const ShapeObject& block,
                 std::size_t shared_memory, const ShapeObject& cluster_blocks, bool cooperative,
                 bool dependent, std::optional<std::size_t> shmem_size, const AnyObject& cluster) {
  if (!cluster.is_none()) {
    fail(
        "LaunchConfig has cluster_blocks in place of cluster: in cuda.core, grid counts clusters "
        "once "
        "cluster is given, but here it always counts blocks. So multiply grid by the cluster's "
        "size");
  }
  new (self) LaunchConfig{to_dim3(grid, "grid"),
                          to_dim3(block, "block"),
                          shmem_size.value_or(shared_memory),
                          to_dim3(cluster_blocks, "cluster_blocks"),
                          cooperative,
                          dependent};
}

std::string show_config(const LaunchConfig& config) {
  const auto size = [](Dim3 value) { return to_string(Extents{value.x, value.y, value.z}); };
  return fmt::format(
      "kiln.LaunchConfig(grid={}, block={}, shared_memory={}, cluster_blocks={}, cooperative={}, "
      "dependent={})",
      size(config.grid), size(config.block), config.shared_memory, size(config.cluster_blocks),
      config.cooperative ? "True" : "False", config.dependent ? "True" : "False");
}

void bind_config(nb::module_& module) {
  nb::class_<LaunchConfig> type{module, "LaunchConfig", "The shape of a launch. Immutable."};
  type.def("__init__", &make_config, "grid"_a = 1, "block"_a = 1, "shared_memory"_a = 0,
           "cluster_blocks"_a = 1, "cooperative"_a = false, "dependent"_a = false, nb::kw_only{},
           "shmem_size"_a = nb::none(), "cluster"_a = nb::none(),
           "`shmem_size` is cuda.core's name for `shared_memory`. Its `cluster` is refused, as "
           "that changes what `grid` counts.")
      .def_prop_ro(
          "grid", [](const LaunchConfig& self) { return to_python(self.grid); },
          "The grid's size in blocks, even when there are clusters.")
      .def_prop_ro(
          "block", [](const LaunchConfig& self) { return to_python(self.block); },
          "The block's size in threads.")
      .def_ro("shared_memory", &LaunchConfig::shared_memory,
              "The bytes of dynamic shared memory for each block.")
      .def_prop_ro(
          "cluster_blocks", [](const LaunchConfig& self) { return to_python(self.cluster_blocks); },
          "The blocks in each cluster.")
      .def_ro("cooperative", &LaunchConfig::cooperative,
              "Whether all blocks are resident together.")
      .def_ro("dependent", &LaunchConfig::dependent,
              "Whether it may start before the previous kernel ends.")
      .def("__hash__",
           [](const LaunchConfig& self) { return std::hash<std::string>{}(show_config(self)); })
      .def("__repr__", &show_config);
  compare_by_value(type);
  behave_as_value(type, "launch_config", [](const LaunchConfig& self) {
    return nb::make_tuple(to_python(self.grid), to_python(self.block), self.shared_memory,
                          to_python(self.cluster_blocks), self.cooperative, self.dependent);
  });
}

KernelAttribute to_attribute(const KILN_ANNOTATED("str | int") & name) {
  if (PyLong_Check(name.ptr())) {
    return static_cast<KernelAttribute>(convert<std::uint8_t>(name, "the attribute"));
  }
  constexpr auto names = std::to_array<std::string_view>(
      {"max_threads_per_block", "shared_memory", "constant_memory", "local_memory", "registers",
       "ptx_version", "binary_version", "cache_mode", "max_dynamic_shared_memory",
       "shared_memory_carveout", "cluster_size_required", "cluster_width", "cluster_height",
       "cluster_depth", "non_portable_cluster_size", "cluster_scheduling_policy"});
  return static_cast<KernelAttribute>(choose(name, "the attribute", names));
}

void bind_kernel(nb::module_& module) {
  nb::class_<Closable<Kernel>> type{
      module, "Kernel",
      "A kernel in a Module, which it keeps loaded. Any thread may launch it, on any device."};
  using Self = const Closable<Kernel>&;
  type.def_prop_ro(
          "name", [](Self self) { return self.get().name(); },
          "The kernel's name, such as 'saxpy<float>'.")
      .def_prop_ro(
          "info", [](Self self) { return to_python(self.get().info()); },
          "Its parameters and resources.")
      .def_prop_ro("handle", &handle_of<Kernel>, "The CUkernel.")
      .def_prop_ro(
          "module",
          [](Self self) -> KILN_ANNOTATED("Module") {
            return nb::cast(PyModule{self.get().module()});
          },
          "The Module that holds the kernel, which gives access to its variables.")
      .def(
          "attribute",
          [](Self self, const KILN_ANNOTATED("str | int") & name, const DeviceObject& device) {
            return without_gil(
                [kernel = self.get(), on = to_device(device), which = to_attribute(name)] {
                  return kernel.attribute(on, which);
                });
          },
          "name"_a, "device"_a = nb::none(),
          "Returns an attribute, given a name such as 'registers' or any CUfunction_attribute.")
      .def(
          "set_attribute",
          [](Self self, const KILN_ANNOTATED("str | int") & name, int value,
             const DeviceObject& device) {
            without_gil([&, kernel = self.get(), on = to_device(device),
                         which = to_attribute(name)] { kernel.set_attribute(on, which, value); });
          },
          "name"_a, "value"_a, "device"_a = nb::none(),
          "Sets an attribute, such as 'shared_memory_carveout'.")
      .def(
          "max_active_blocks",
          [](Self self, const ShapeObject& block, std::size_t shared_memory,
             const DeviceObject& device) {
            return without_gil(
                [&, kernel = self.get(), on = to_device(device), size = to_dim3(block, "block")] {
                  return kernel.max_active_blocks(on, size, shared_memory);
                });
          },
          "block"_a, "shared_memory"_a = 0, "device"_a = nb::none(),
          "How many such blocks fit on one multiprocessor at once.")
      .def(
          "occupancy",
          [](Self self, const ShapeObject& block, std::size_t shared_memory,
             const DeviceObject& device) {
            return without_gil(
                [&, kernel = self.get(), on = to_device(device), size = to_dim3(block, "block")] {
                  return kernel.occupancy(on, size, shared_memory);
                });
          },
          "block"_a, "shared_memory"_a = 0, "device"_a = nb::none(),
          "The share of a multiprocessor's warps that such blocks fill.")
      .def(
          "max_active_clusters",
          [](Self self, const LaunchConfig& config, const DeviceObject& device) {
            return without_gil([&, kernel = self.get(), on = to_device(device)] {
              return kernel.max_active_clusters(on, config);
            });
          },
          "config"_a, "device"_a = nb::none(),
          "How many of its clusters fit on the device at once.")
      .def(
          "config_for",
          [](Self self, std::size_t count, std::size_t shared_memory, const DeviceObject& device) {
            return without_gil([&, kernel = self.get(), on = to_device(device)] {
              return kernel.config_for(on, count, shared_memory);
            });
          },
          "count"_a, "shared_memory"_a = 0, "device"_a = nb::none(),
          "A LaunchConfig with at least `count` threads along x, in blocks of the highest "
          "occupancy.")
      .def(
          "__eq__", [](Self left, Self right) { return left.get() == right.get(); },
          nb::is_operator{}, nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", &handle_of<Kernel>)
      .def("__repr__",
           [](Self self) { return fmt::format("<kiln.Kernel {}>", to_string(self.get().info())); })
      .def("_kiln_share", &share_closable<Kernel>);
  behave_as_value(type, "kernel", [](Self self) {
    return nb::make_tuple(self.get().module().code(), self.get().info().lowered_name);
  });
}

Closable<Kernel> get_kernel(const PyModule& self, const std::string& name) {
  return Closable{without_gil([&, module = self.get()] { return module.kernel(name); })};
}

Closable<SharedBuffer> get_variable(const PyModule& self, const std::string& name,
                                    const AnyObject& type, const StreamObject& stream) {
  const Module module = self.get();
  const Stream on = given_or_implied(stream).to_owned();
  const DeviceSpan<std::byte> bytes = without_gil([&] { return module.variable(on, name); });
  const nb::object dtype = to_dtype(type);
  const Type element = element_of(dtype);
  if (bytes.size() % element.size != 0) {
    fail("{} has {} bytes, which are not whole elements of {}", name, bytes.size(),
         to_string(element));
  }
  return Closable{std::make_shared<BufferState>(
      on, AnyArrayView{bytes.data(), element, bytes.size() / element.size}, module,
      share_object(dtype))};
}

void bind_module(nb::module_& module) {
  closed_by_with(closable_class<Module>(module, "Module",
                                        "One load of an ObjectCode, with variables of its own."))
      .def(
          "__init__",
          [](PyModule* self, const ObjectCode& code) {
            new (self) PyModule{without_gil([&] { return Module{code}; })};
          },
          "code"_a)
      .def("get_kernel", &get_kernel, "name"_a,
           "Finds a kernel by name expression, name or symbol. For an overload, add its "
           "parameters, as in 'twin(float*)'.")
      .def("get_variable", &get_variable, "name"_a, "dtype"_a = "uint8", "stream"_a = nb::none(),
           "A __device__ or __constant__ variable as kernels on the stream see it, as an array of "
           "one axis.")
      .def_prop_ro(
          "kernels",
          [](const PyModule& self) {
            std::vector<Closable<Kernel>> all;
            for (const Kernel& kernel : method_without_gil<Module> (&Module::kernels)(self)) {
              all.emplace_back(kernel);
            }
            return all;
          },
          "All its kernels, sorted by name.")
      .def_prop_ro(
          "code", [](const PyModule& self) { return self.get().code(); },
          "The ObjectCode that was loaded.")
      .def_prop_ro("handle", &handle_of<Module>, "The CUlibrary.")
      .def("_kiln_share", &share_closable<Module>);
}

}  // namespace

void bind_kernels(nb::module_& module) {
  bind_config(module);
  bind_kernel(module);
  bind_module(module);
  module.def(
      "launch",
      [](const StreamObject& stream, const LaunchConfig& config, const Closable<Kernel>& kernel,
         const nb::args& values) { launch_with(stream, config, kernel.get(), values); },
      "stream"_a.none(), "config"_a, "kernel"_a, "arguments"_a,
      "Puts a kernel on any library's stream, after checking the arguments against its "
      "signature.\n\n"
      "With None for the stream, it takes `current_stream()`. A pointer takes any library's "
      "contiguous "
      "array, an address or None; a kiln::StridedView any array; a number any number in its range; "
      "and a "
      "struct a NumPy record or a ctypes value.");
  module.def(
      "shared_kernel",
      [](const ObjectCode& code, const std::string& name) {
        return Closable{without_gil([&] { return detail::shared_module(code).kernel(name); })};
      },
      "code"_a, "name"_a, "For pickles.");
  module.def("set_kept_code_max_size", &set_kept_code_max_size, "bytes"_a,
             nb::call_guard<WithoutGil>{},
             "Sets how many bytes of unused code stay loaded, for reuse in this process.");
  module.attr("_quick_launch") = with_quick_path(module.attr("launch"));
}

}  // namespace kiln::bindings
