#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <string>

/// Replaces nanobind's caster for strings, since sources and logs need not be UTF-8. It takes
/// `bytes` too.
template <>
struct nanobind::detail::type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const object encoded =
        PyUnicode_Check(source.ptr())
            ? steal(PyUnicode_AsEncodedString(source.ptr(), "utf-8", "surrogateescape"))
            : borrow(source);
    if (!encoded.is_valid() || !PyBytes_Check(encoded.ptr())) {
      PyErr_Clear();
      return false;
    }
    value.assign(PyBytes_AsString(encoded.ptr()),
                 static_cast<std::size_t>(PyBytes_Size(encoded.ptr())));
    return true;
  }

  static handle from_cpp(const std::string& text, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()),
                                "backslashreplace");
  }
};

namespace kiln::bindings {

namespace nb = nanobind;
using namespace nb::literals;

/// Any object, which signatures and stubs show as `name`. Kiln checks it, for a better message.
template <nb::detail::descr name>
class Annotated : public nb::object {
 public:
  using nb::object::object;
  Annotated(nb::object value) : nb::object{std::move(value)} {}

  static constexpr auto Name = name;                         // NOLINT: nanobind's names
  static bool check_(nb::handle /*value*/) { return true; }  // NOLINT
};

#define KILN_ANNOTATED(name) ::kiln::bindings::Annotated<::nanobind::detail::const_name(name)>

using AnyObject = KILN_ANNOTATED("typing.Any");
using StreamObject = KILN_ANNOTATED("kiln._protocols.StreamLike");
using DeviceObject = KILN_ANNOTATED("Device | int");
using ShapeObject = KILN_ANNOTATED("int | collections.abc.Sequence[int]");
using TupleObject = KILN_ANNOTATED("tuple[int, ...]");

}  // namespace kiln::bindings
