#pragma once

#include "kiln/python.hpp"
#include "python/convert.hpp"

// The functions that fill the extension module, and helpers that their classes share.
namespace kiln::bindings {

void bind_settings(nb::module_& module);
void bind_streams(nb::module_& module);
void bind_memory(nb::module_& module);
void bind_pool(nb::module_& module);
void bind_wrappers(nb::module_& module);
void bind_code(nb::module_& module);
void bind_kernels(nb::module_& module);
void bind_compiler(nb::module_& module);
void bind_service(nb::module_& module);
void bind_tuning(nb::module_& module);
void bind_graphs(nb::module_& module);
void bind_stencils(nb::module_& module);
void bind_functions(nb::module_& module);
void bind_domain(nb::module_& module);
void bind_torch(nb::module_& module);
void bind_xla(nb::module_& module);

/// A capsule with a copy of `value`. The method `_kiln_share` returns one, by which
/// `kiln::python::share` hands the object to another C++ extension.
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

/// Makes `copy` and `deepcopy` give a new object that shares the immutable value, and that is
/// closed on its own. `pickle` stores `state(value)`, for the function `unpickle` of kiln._pickles.
template <class T, class State>
void behave_as_value(nb::class_<T>& type, const char* unpickle, State state) {
  const auto copy = [](const T& self) {
    if constexpr (std::is_copy_constructible_v<T>) {
      return self;
    } else {
      return T{self.get()};
    }
  };
  type.def("__copy__", copy)
      .def("__deepcopy__", [copy](const T& self, const AnyObject& /*memo*/) { return copy(self); })
      .def("__reduce__", [=](const T& self) -> AnyObject {
        return nb::object{
            nb::make_tuple(nb::module_::import_("kiln._pickles").attr(unpickle), state(self))};
      });
}

/// Text as a pickle stores it, since it need not be UTF-8.
inline nb::bytes as_stored(std::string_view text) { return nb::bytes{text.data(), text.size()}; }

/// `==` as in C++, and `NotImplemented` for other types.
template <class T>
void compare_by_value(nb::class_<T>& type) {
  type.def(
      "__eq__", [](const T& left, const T& right) { return left == right; }, nb::is_operator{},
      nb::sig("def __eq__(self, other: object, /) -> bool"));
}

}  // namespace kiln::bindings
