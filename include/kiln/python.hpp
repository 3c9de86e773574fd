#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

// For extension modules that take Kiln's Python objects. It works with any binding library, and is
// the one header that kiln.hpp leaves out. Every function here needs the GIL.

#include <Python.h>

#include <memory>
#include <string>

#include "kiln/kiln.hpp"

namespace kiln::detail {

#define KILN_QUOTE(text) #text
#define KILN_ABI(major, minor) KILN_QUOTE(major) "." KILN_QUOTE(minor)

template <class T>
struct CapsuleName;

#define KILN_SHARED_AS(Class, ...)                                                      \
  template <>                                                                           \
  struct CapsuleName<__VA_ARGS__> {                                                     \
    static constexpr const char* value =                                                \
        "kiln." #Class " of version " KILN_ABI(KILN_VERSION_MAJOR, KILN_VERSION_MINOR); \
  };
KILN_SHARED_AS(Buffer, Buffer<std::byte>)
KILN_SHARED_AS(Cache, Cache)
KILN_SHARED_AS(Device, Device)
KILN_SHARED_AS(Event, Event)
KILN_SHARED_AS(Graph, Graph)
KILN_SHARED_AS(Kernel, Kernel)
KILN_SHARED_AS(Linker, Linker)
KILN_SHARED_AS(Module, Module)
KILN_SHARED_AS(ObjectCode, ObjectCode)
KILN_SHARED_AS(Program, Program)
KILN_SHARED_AS(Stencil, Stencil)
KILN_SHARED_AS(Stream, Stream)
#undef KILN_SHARED_AS
#undef KILN_ABI
#undef KILN_QUOTE

using PythonReference = std::unique_ptr<PyObject, decltype(&Py_DecRef)>;

/// Moves Python's pending error, if there is one, into an `ArgumentError`.
[[noreturn]] inline void fail_in_python(std::string message) {
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* trace = nullptr;
  PyErr_Fetch(&type, &value, &trace);
  const PythonReference text{value != nullptr ? PyObject_Str(value) : nullptr, Py_DecRef};
  if (const char* const reason = text ? PyUnicode_AsUTF8AndSize(text.get(), nullptr) : nullptr) {
    message.append(": ").append(reason);
  }
  for (PyObject* const part : {type, value, trace}) {
    Py_DecRef(part);
  }
  PyErr_Clear();
  throw ArgumentError{message};
}

}  // namespace kiln::detail

namespace kiln::python {

/// The C++ object behind a Python one, which it outlives, `close` included. `T` is `Program`,
/// `Linker`, `ObjectCode`, `Module`, `Kernel`, `Device`, `Stream`, `Event`, `Graph`, `Cache`,
/// `Stencil` or `Buffer<std::byte>`. Throws `ArgumentError` if `object` is another kind, or closed.
template <class T>
T share(PyObject* object) {
  const char* const name = detail::CapsuleName<T>::value;
  const detail::PythonReference capsule{PyObject_CallMethod(object, "_kiln_share", nullptr),
                                        Py_DecRef};
  if (!capsule) {
    detail::fail_in_python(std::string{"cannot take this object as a "} + name);
  }
  if (PyCapsule_IsValid(capsule.get(), name) == 0) {
    const char* const found = PyCapsule_GetName(capsule.get());
    detail::fail_in_python(std::string{"a "} + name + " is needed, but this is a " +
                           (found != nullptr ? found : "stranger"));
  }
  return *static_cast<const T*>(PyCapsule_GetPointer(capsule.get(), name));
}

/// `int(object.handle)` as a `Handle`, such as `cudaStream_t` or `nvrtcProgram`. It is valid while
/// the Python object is open. Throws `ArgumentError` if there is none.
template <class Handle = void*>
Handle native_handle(PyObject* object) {
  const detail::PythonReference handle{PyObject_GetAttrString(object, "handle"), Py_DecRef};
  const detail::PythonReference number{handle ? PyNumber_Long(handle.get()) : nullptr, Py_DecRef};
  void* const address = number ? PyLong_AsVoidPtr(number.get()) : nullptr;
  if (PyErr_Occurred() != nullptr) {
    detail::fail_in_python("cannot get this object's native handle");
  }
  return static_cast<Handle>(address);
}

}  // namespace kiln::python

#endif
