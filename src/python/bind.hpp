#pragma once

#include "kiln/python.hpp"
#include "python/convert.hpp"

namespace kiln::bindings {

void bind_settings(nb::module_& module);
void bind_streams(nb::module_& module);
void bind_memory(nb::module_& module);
void bind_code(nb::module_& module);
void bind_kernels(nb::module_& module);
void bind_compiler(nb::module_& module);
void bind_service(nb::module_& module);
void bind_tuning(nb::module_& module);
void bind_graphs(nb::module_& module);
void bind_stencils(nb::module_& module);

/// What `_kiln_share` gives to `kiln::python::share`.
template <class T>
nb::capsule capsule_of(T value) {
  return {new T{std::move(value)}, detail::CapsuleName<T>::value,
          [](void* held) noexcept { delete static_cast<T*>(held); }};
}

template <class T>
nb::capsule share_closable(const Closable<T>& self) {
  return capsule_of(self.get());
}

template <class T>
std::uintptr_t handle_of(const Closable<T>& self) {
  return as_integer(self.get().handle());
}

/// `==` as in C++, and `NotImplemented` for other types.
template <class T>
void compare_by_value(nb::class_<T>& type) {
  type.def(
      "__eq__", [](const T& left, const T& right) { return left == right; }, nb::is_operator{},
      nb::sig("def __eq__(self, other: object, /) -> bool"));
}

}  // namespace kiln::bindings
