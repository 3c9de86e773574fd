// Stencil, BoundStencil, and what kiln.ndimage needs.

#include "python/bind.hpp"
#include "python/elements.hpp"
#include "python/stencil_arguments.hpp"

namespace kiln::bindings {
namespace {

std::shared_ptr<BoundStencilState> bound_to(const ConfiguredStencil& configured,
                                            StencilArguments given) {
  return std::make_shared<BoundStencilState>(BoundStencilState{
      std::move(given.kept), std::move(given.fields), configured.spares,
      configured.stencil.bind(given.values, configured.options), configured.names->reduces});
}

PyBound bind_values(const PyStencil& self, const nb::args& mapping, const nb::kwargs& named) {
  const ConfiguredStencil configured = self.get();
  return PyBound{bound_to(configured, {configured, by_name(mapping, named)})};
}

PyBound bind_and_run(const PyStencil& self, const nb::args& mapping, const nb::kwargs& named) {
  const ConfiguredStencil configured = self.get();
  const std::array given = by_name(mapping, named);
  std::vector<PyObject*> objects;
  for (const nb::dict& all : given) {
    for (const auto [name, value] : all) {
      objects.push_back(value.ptr());
    }
  }
  StreamWork work{nb::none(), objects};
  work.use_all(configured.spare_arrays);
  const std::shared_ptr<BoundStencilState> bound = bound_to(configured, {configured, given, &work});
  bound->submit(work, [&](StreamRef on) { bound->stencil.run(on); });
  return PyBound{bound};
}

void run(const PyBound& self, const StreamObject& stream) {
  const std::shared_ptr<BoundStencilState> bound = self.get();
  bound->submit(stream, bound->arrays, [&](StreamRef on) { bound->stencil.run(on); });
}

double fetch(const PyBound& self, const std::string& reduction, const StreamObject& stream) {
  const std::shared_ptr<BoundStencilState> bound = self.get();
  const Stream on = !stream.is_none()    ? to_stream(stream).to_owned()
                    : bound->last_stream ? *bound->last_stream
                                         : implied_stream(std::nullopt).to_owned();
  return interruptibly([&] { return bound->stencil.fetch(on, reduction); });
}

nb::class_<PyBound> bind_bound(nb::module_& module) {
  return closed_by_with(
             closable_class<std::shared_ptr<BoundStencilState>>(
                 module, "BoundStencil",
                 "A stencil with its arguments, checked and planned. It keeps the arrays alive."))
      .def("run", &run, "stream"_a = nb::none(),
           "Puts one step on the stream. The first call for a device compiles.")
      .def(
          "set",
          [](const PyBound& self, const std::string& scalar, double value) {
            without_gil([&, bound = self.get()] { bound->stencil.set(scalar, value); });
          },
          "scalar"_a, "value"_a, "Changes a scalar for later sweeps.")
      .def(
          "set_first_step",
          [](const PyBound& self, std::int64_t step) {
            without_gil([&, bound = self.get()] { bound->stencil.set_first_step(step); });
          },
          "step"_a, "Changes what `step()` gives in later runs, and in a later loop's first step.")
      .def("fetch", &fetch, "reduction"_a, "stream"_a = nb::none(),
           "A reduction's result. It waits for the stream, by default that of the last sweep.")
      .def_prop_ro(
          "box", [](const PyBound& self) { return to_python(self.get()->stencil.box()); },
          "The cells that a sweep updates.")
      .def_prop_ro(
          "tiling", [](const PyBound& self) { return to_python(self.get()->stencil.tiling()); },
          "How its last sweep divides cells among threads and blocks.")
      .def(
          "plan",
          [](const PyBound& self) {
            return to_python(without_gil([bound = self.get()] { return bound->stencil.plan(); }));
          },
          "How `run` takes a step.")
      .def(
          "schedule",
          [](const PyBound& self) {
            return without_gil([bound = self.get()] { return bound->stencil.schedule(); });
          },
          "The kernels of `run` and the place of each intermediate, as text for people.")
      .def(
          "source", [](const PyBound& self) { return self.get()->stencil.source(); },
          "The CUDA source of those kernels.");
}

template <class... Extra>
void bind_stencil(nb::module_& module, const Extra&... options) {
  const auto names = [](std::vector<std::string> (Stencil::*list)() const) {
    return [list](const PyStencil& self) { return (self.get().stencil.*list)(); };
  };
  const auto text_for = [](std::string (Stencil::*write)(const Type&) const) {
    return [write](const PyStencil& self, const AnyObject& dtype) {
      return without_gil([&, stencil = self.get().stencil, element = element_of(to_dtype(dtype))] {
        return (stencil.*write)(element);
      });
    };
  };
  auto type = closed_by_with(closable_class<ConfiguredStencil>(
      module, "Stencil", "An update rule, written as equations. Immutable."));
  behave_as_value(type, "stencil", &stored_stencil);
  type.def(
          "__init__",
          [](PyStencil* self, const std::string& text, const BoundaryObject& boundary, double value,
             const BoundariesObject& boundaries, const std::string& name, bool fast_math,
             bool line_info, const KILN_ANNOTATED("Cache") & cache, const AnyObject& arithmetic) {
            new (self) PyStencil{
                {Stencil{text, to_stencil_options(boundary, value, boundaries, name, fast_math,
                                                  line_info, cache, arithmetic)}}};
          },
          "text"_a, options...,
          "`boundary` is 'ghost', 'odd', or SciPy's 'reflect', 'mirror', 'nearest', 'wrap' or "
          "'constant'; or for each axis one of those or an AxisBoundary. `boundaries` gives fields "
          "and temporaries rules of their own, by name: one for all axes, or one for each. "
          "`arithmetic='float64'` asks for doubles, though no written field has them.")
      .def_static(
          "from_file",
          [](const std::filesystem::path& path, const BoundaryObject& boundary, double value,
             const BoundariesObject& boundaries, const std::string& name, bool fast_math,
             bool line_info, const KILN_ANNOTATED("Cache") & cache, const AnyObject& arithmetic) {
            return PyStencil{
                {without_gil([&, given = to_stencil_options(
                                     boundary, value, boundaries, name, fast_math, line_info, cache,
                                     arithmetic)] { return Stencil::from_file(path, given); })}};
          },
          "path"_a, options..., "Reads the text from a file.")
      .def(
          "with_options", &with_options, nb::kw_only{}, "box"_a = nb::none(),
          "tiling"_a = nb::none(), "plan"_a = nb::none(), "placements"_a = nb::none(),
          "spares"_a = nb::none(), "allocate"_a = nb::none(), "first_step"_a = nb::none(),
          "The same stencil, with the same compiled code, and these options for `bind`. Those "
          "that are not given stay as they were.\n\n"
          "`box` has the cells to update. `tiling` pins that of sweeps, and `plan` how `run` takes "
          "a step. `placements` says of any of `intermediates` whether it is 'recomputed', "
          "'on_chip' or 'stored'. Scratch arrays are taken from `spares`, which the result keeps "
          "alive, and then allocated if `allocate` allows it. `first_step` is what `step()` gives "
          "in `run`, and in a loop's first step.")
      .def("bind", &bind_values,
           nb::sig("def bind(self, values: collections.abc.Mapping[str, typing.Any] = ..., /, "
                   "**named: typing.Any) -> BoundStencil"),
           "Checks and plans once. It takes an array for each field, series and set of points, a "
           "number for each scalar and, "
           "optionally, an array of one float64 for a reduction.")
      .def("__call__", &bind_and_run,
           nb::sig("def __call__(self, values: collections.abc.Mapping[str, typing.Any] = ..., /, "
                   "**named: typing.Any) -> BoundStencil"),
           "Binds, and puts one step on the current stream. `fetch` on the result gives a "
           "reduction.")
      .def("source", text_for(&Stencil::source), "dtype"_a = "float32",
           "The CUDA source for aligned arrays in C order.")
      .def("ir", text_for(&Stencil::ir), "dtype"_a = "float32",
           "The typed program for the same arrays, as text for people.")
      .def("schedule", text_for(&Stencil::schedule), "dtype"_a = "float32",
           "Its kernels and the place of each intermediate, as text for people.")
      .def_prop_ro(
          "rank", [](const PyStencil& self) { return self.get().stencil.rank(); },
          "The count of axes.")
      .def_prop_ro("fields", names(&Stencil::fields), "The names of its arrays.")
      .def_prop_ro("outputs", names(&Stencil::outputs), "The names of the fields that it writes.")
      .def_prop_ro("scalars", names(&Stencil::scalars), "The names of its run-time numbers.")
      .def_prop_ro("reductions", names(&Stencil::reductions), "The names of its reductions.")
      .def_prop_ro("series", names(&Stencil::series),
                   "The names of its arrays with a row for each step.")
      .def_prop_ro("output_series", names(&Stencil::output_series),
                   "The names of the series that it writes.")
      .def_prop_ro("points", names(&Stencil::points), "The names of its sets of points.")
      .def_prop_ro("intermediates", names(&Stencil::intermediates),
                   "The names of the temporaries that are read at offsets.")
      .def("_kiln_share", [](const PyStencil& self) { return capsule_of(self.get().stencil); });
}

/// An array's shape, dtype and device number, which is None on the host. Returns None for an object
/// that is no array.
KILN_ANNOTATED("tuple[tuple[int, ...], typing.Any, int | None] | None")
describe(const AnyObject& object, const std::string& name) {
  const auto array =
      with_subject([&] { return name; }, [&] { return read_array(object, nullptr); });
  if (!array) {
    return nb::object{nb::none()};
  }
  const std::optional device =
      array->device == Array::host
          ? std::nullopt
          : std::optional{array->device >= 0 ? array->device : Device::current().id()};
  return nb::object{
      nb::make_tuple(to_python(array->view.shape()), dtype_of(array->view.element()), device)};
}

}  // namespace

void bind_stencils(nb::module_& module) {
  nb::class_<PyBound> bound = bind_bound(module);
  bind_loops(module, bound);
  bind_stencil(module, nb::kw_only{}, "boundary"_a = "ghost", "boundary_value"_a = 0.0,
               "boundaries"_a = nb::none(), "name"_a = "", "fast_math"_a = false,
               "line_info"_a = false, "cache"_a = nb::none(), "arithmetic"_a = nb::none());
  module.def("describe_array", &describe, "array"_a.none(), "name"_a, "For kiln.ndimage.");
}

}  // namespace kiln::bindings
