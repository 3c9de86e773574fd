#pragma once

#include <array>
#include <string_view>

#include "kiln/kiln.hpp"
#include "python/lifetime.hpp"
#include "support/fail.hpp"

// Converts plain values between their Python and C++ forms.
namespace kiln::bindings {

using detail::fail;

/// What is wrong with a value, worded to follow its name: "is a host array".
class BadValue : public ArgumentError {
 public:
  using ArgumentError::ArgumentError;
};

/// Runs `work`, and puts `subject()` before the message of a `BadValue`.
template <class Subject, class Function>
decltype(auto) with_subject(Subject subject, Function work) {
  try {
    return work();
  } catch (const BadValue& error) {
    fail("{} {}", subject(), error.what());
  }
}

/// An interned string that is never released, for attributes on a hot path.
inline nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

/// An attribute of an extension's objects, for a hot path. While their type stays the same, it
/// calls the getter with no look-up. It needs the GIL.
class CachedAttribute {
 public:
  explicit CachedAttribute(const char* name) : name_{interned(name)} {}

  nb::object operator()(nb::handle object) {
    if (Py_TYPE(object.ptr()) != type_) [[unlikely]] {
      look_up(object);
    }
    PyObject* const value = getter_ != nullptr ? getter_->get(object.ptr(), getter_->closure)
                                               : PyObject_GetAttr(object.ptr(), name_.ptr());
    if (value == nullptr) {
      throw nb::python_error{};
    }
    return nb::steal(value);
  }

 private:
  void look_up(nb::handle object);

  nb::handle name_;
  PyTypeObject* type_ = nullptr;  ///< A strong reference.
  const PyGetSetDef* getter_ = nullptr;
};

/// An attribute, or null if the object lacks it or its getter raises.
nb::object find_attribute(nb::handle object, nb::handle name);

/// A module that the program has imported, or null. This imports nothing.
nb::handle imported(nb::handle name);

std::string type_name_of(nb::handle object);
/// The object's `repr`, cut short for a message.
std::string show(nb::handle object);

/// A class of kiln._values.
nb::object value_class(const char* name);
/// Throws unless `object` is an instance of the class `name` of kiln._values.
void require_value(nb::handle object, const char* name);

template <class T>
T convert(nb::handle object, std::string_view what) {
  std::optional<T> value;
  if (!nb::try_cast(object, value) || !value) {
    fail("{} cannot be {}", what, show(object));
  }
  return std::move(*value);
}

/// Sets `to` from an attribute of some options, unless that is `None`.
template <class T>
void read_option(nb::handle options, const char* name, T& to) {
  if (const nb::object value = options.attr(name); !value.is_none()) {
    to = convert<T>(value, fmt::format("the option {}", name));
  }
}

/// The value of an argument that has two keywords, whichever was given. Throws if both were.
inline nb::handle either_keyword(nb::handle own, const char* own_name, nb::handle other,
                                 const char* other_name) {
  if (!own.is_none() && !other.is_none()) {
    fail("{} is another name for {}; give only one", other_name, own_name);
  }
  return own.is_none() ? other : own;
}

/// The index of `text` among `names`, which the error lists.
std::size_t choose(nb::handle text, std::string_view what, std::span<const std::string_view> names);

Extents to_extents(nb::handle object, std::string_view what);
Dim3 to_dim3(nb::handle object, std::string_view what);
/// From a `Device`, a number, or `None` for the current one.
Device to_device(nb::handle object);
std::optional<Cache> to_cache(nb::handle object);
CodeType to_code_type(nb::handle object);
std::chrono::milliseconds to_duration(double seconds, std::string_view what);

TupleObject to_python(const Extents& extents);
TupleObject to_python(Dim3 size);
KILN_ANNOTATED("kiln._values.Backend") to_python(Backend backend);
KILN_ANNOTATED("kiln._values.KernelInfo") to_python(const KernelInfo& kernel);
KILN_ANNOTATED("list[kiln._values.Diagnostic]")
to_python(const std::vector<Diagnostic>& diagnostics);

}  // namespace kiln::bindings
