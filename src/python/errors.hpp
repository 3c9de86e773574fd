#pragma once

#include <exception>

namespace kiln::bindings {

/// Sets Python's error from one of Kiln's, and throws any other again, as nanobind wants.
void translate_error(const std::exception_ptr& thrown, void* payload);

/// Sets Python's error from any, for a function that nanobind does not call.
void raise_in_python(const std::exception_ptr& thrown) noexcept;

}  // namespace kiln::bindings
