#pragma once

#include <bit>
#include <cmath>
#include <forward_list>

#include "python/convert.hpp"

namespace kiln::bindings {

/// The least number that rounds to infinity as a `__half`.
inline constexpr double half_overflow = 0x1.ffep15;

/// As `Scalars::read`, in few instructions, for the commonest cases: a `float` that any floating
/// type holds, and an `int` for an integer or an address.
inline std::optional<detail::Argument> read_plain_number(PyObject* value, TypeKind wanted) {
  if (PyFloat_CheckExact(value)) {
    const double real = PyFloat_AS_DOUBLE(value);
    return wanted != TypeKind::structure && std::abs(real) < half_overflow
               ? std::optional{detail::make_argument(real)}
               : std::nullopt;
  }
  const bool is_integer =
      wanted == TypeKind::signed_integer || wanted == TypeKind::unsigned_integer;
  if (!PyLong_CheckExact(value) || !(is_integer || wanted == TypeKind::pointer)) {
    return std::nullopt;
  }
  int overflow = 0;
  const std::int64_t whole = PyLong_AsLongLongAndOverflow(value, &overflow);
  if (overflow != 0 || (!is_integer && whole < 0)) {
    return std::nullopt;
  }
  return is_integer ? detail::make_argument(whole)
                    : detail::make_argument(std::bit_cast<void*>(whole));
}

/// Reads numbers and structs as arguments, and holds the bytes of those that it has read.
class Scalars {
 public:
  /// Reads `None`, a number, a NumPy scalar, a ctypes value or, if `wanted` is a struct, bytes on
  /// the host. Returns nothing for anything else. Throws `BadValue` for a number that is out of
  /// range.
  std::optional<detail::Argument> read(nb::handle object, const Type& wanted);

  /// The last resort, once `object` is known to be no array: reads anything with `__index__` or
  /// `__float__`. Throws `BadValue`.
  detail::Argument read_other(nb::handle object, const Type& wanted);

  /// A value of `type`, from a copy of these bytes.
  detail::Argument hold(Type type, const void* bytes);

 private:
  struct OwnedValue {
    Type type;
    std::string bytes;
  };

  std::optional<detail::Argument> from_buffer(nb::handle object, const Type& wanted);
  detail::Argument from_integer(nb::handle number, const Type& wanted);
  detail::Argument from_complex(nb::handle number, const Type& wanted);
  detail::Argument from_host_array(const Py_buffer& buffer);

  std::forward_list<OwnedValue> held_;
};

}  // namespace kiln::bindings
