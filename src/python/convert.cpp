#include "python/convert.hpp"

#include <fmt/format.h>
#include <cmath>

namespace kiln::bindings {
namespace {

nb::object type_value(const Type& type) { return value_class("Type")(to_string(type), type.size); }

nb::object parameter_value(const Parameter& parameter) {
  const bool points = parameter.type.kind == TypeKind::pointer || parameter.pointee != Type{};
  return value_class("Parameter")(parameter.name, type_value(parameter.type),
                                  points ? type_value(parameter.pointee) : nb::none(),
                                  parameter.read_only);
}

std::int64_t to_integer(nb::handle item, nb::handle whole, std::string_view what) {
  const nb::object index = nb::steal(PyNumber_Index(item.ptr()));
  const std::int64_t value = index.is_valid() ? PyLong_AsLongLong(index.ptr()) : -1;
  if (value == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    fail("{} must be an integer of up to 64 bits, or a sequence of them, but is {}", what,
         show(whole));
  }
  return value;
}

}  // namespace

void CachedAttribute::look_up(nb::handle object) {
  PyTypeObject* const type = Py_TYPE(object.ptr());
  Py_INCREF(type);
  const nb::object found = find_attribute(object.type(), name_);
  const bool is_plain = found.is_valid() && Py_IS_TYPE(found.ptr(), &PyGetSetDescr_Type) &&
                        type->tp_getattro == PyObject_GenericGetAttr;
  getter_ = is_plain ? reinterpret_cast<PyGetSetDescrObject*>(found.ptr())->d_getset : nullptr;
  Py_XDECREF(std::exchange(type_, type));
}

nb::object find_attribute(nb::handle object, nb::handle name) {
  return nb::getattr(object, name, nb::handle{});
}

nb::handle imported(nb::handle name) {
  PyObject* const module = PyDict_GetItem(PyImport_GetModuleDict(), name.ptr());
  return module == Py_None ? nullptr : module;
}

std::string type_name_of(nb::handle object) {
  return fmt::format("{}.{}", nb::cast<std::string>(nb::str{object.type().attr("__module__")}),
                     nb::cast<std::string>(object.type().attr("__name__")));
}

std::string show(nb::handle object) {
  return nb::cast<std::string>(nb::module_::import_("reprlib").attr("repr")(object));
}

nb::object value_class(const char* name) { return nb::module_::import_("kiln._values").attr(name); }

void require_value(nb::handle object, const char* name) {
  if (!nb::isinstance(object, value_class(name))) {
    fail("a kiln.{} is needed, but {} was given", name, show(object));
  }
}

std::size_t choose(nb::handle text, std::string_view what,
                   std::span<const std::string_view> names) {
  std::string given;
  nb::try_cast(text, given);
  const auto found = std::ranges::find(names, given);
  if (found == names.end()) {
    fail("{} is {}, but must be one of {}", what, show(text), fmt::join(names, ", "));
  }
  return static_cast<std::size_t>(found - names.begin());
}

Extents to_extents(nb::handle object, std::string_view what) {
  if (PyLong_Check(object.ptr()) || PySequence_Size(object.ptr()) < 0) {
    PyErr_Clear();
    return to_integer(object, object, what);
  }
  std::array<std::int64_t, Extents::max_rank> values{};
  std::size_t count = 0;
  for (const nb::handle item : object) {
    if (count == values.size()) {
      fail("{} has {} axes, but the limit is {}", what, nb::len(object), values.size());
    }
    values.at(count++) = to_integer(item, object, what);
  }
  return std::span<const std::int64_t>{values.data(), count};
}

Dim3 to_dim3(nb::handle object, std::string_view what) {
  const Extents size = to_extents(object, what);
  if (size.empty() || size.size() > 3) {
    fail("{} must have 1 to 3 axes, but is {}", what, show(object));
  }
  return {size[0], size.size() > 1 ? size[1] : 1, size.size() > 2 ? size[2] : 1};
}

Device to_device(nb::handle object) {
  if (nb::isinstance<Device>(object)) {
    return nb::cast<Device>(object);
  }
  const std::optional id =
      object.is_none() ? std::nullopt : std::optional{convert<int>(object, "the device")};
  return without_gil([&] { return id ? Device{*id} : Device::current(); });
}

std::optional<Cache> to_cache(nb::handle object) {
  return object.is_none() ? std::nullopt : std::optional{convert<Cache>(object, "the cache")};
}

std::chrono::milliseconds to_duration(double seconds, std::string_view what) {
  if (std::isnan(seconds) || seconds < 0) {
    fail("{} is {}, but must be 0 seconds or more", what, seconds);
  }
  return std::chrono::milliseconds{std::llround(std::ceil(1000 * std::min(seconds, 1e9)))};
}

CodeType to_code_type(nb::handle object) {
  constexpr auto names =
      std::to_array<std::string_view>({"cubin", "ptx", "ltoir", "fatbin", "object", "library"});
  return static_cast<CodeType>(choose(object, "the code type", names));
}

TupleObject to_python(const Extents& extents) {
  return nb::object{nb::tuple{nb::cast(std::vector(extents.begin(), extents.end()))}};
}

TupleObject to_python(Dim3 size) { return nb::object{nb::make_tuple(size.x, size.y, size.z)}; }

KILN_ANNOTATED("kiln._values.Backend") to_python(Backend backend) {
  return value_class("Backend")(std::string{to_string(backend)});
}

KILN_ANNOTATED("kiln._values.KernelInfo") to_python(const KernelInfo& kernel) {
  nb::list parameters;
  for (const Parameter& parameter : kernel.signature.parameters) {
    parameters.append(parameter_value(parameter));
  }
  const auto& used = kernel.resources;
  return value_class("KernelInfo")(
      kernel.name, kernel.lowered_name, nb::tuple{parameters},
      used ? value_class("Resources")(used->registers, used->shared_memory, used->local_memory)
           : nb::none());
}

KILN_ANNOTATED("list[kiln._values.Diagnostic]")
to_python(const std::vector<Diagnostic>& diagnostics) {
  nb::list list;
  for (const Diagnostic& each : diagnostics) {
    list.append(value_class("Diagnostic")(each.file, each.line,
                                          std::string{to_string(each.severity)}, each.message));
  }
  return nb::object{list};
}

}  // namespace kiln::bindings
