#pragma once

#include <exception>

namespace kiln::bindings {

/// Sets Python's error from an exception of Kiln's. Rethrows any other, as nanobind expects.
void translate_error(const std::exception_ptr& thrown, void* payload);

/// Sets Python's error from any exception, for a function that nanobind does not call.
void raise_in_python(const std::exception_ptr& thrown) noexcept;

}  // namespace kiln::bindings
