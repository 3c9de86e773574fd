#pragma once

#include <forward_list>

#include "python/convert.hpp"

namespace kiln::bindings {

/// Reads numbers and structs as arguments, and holds the bytes of those that it has read.
class Scalars {
 public:
  /// Nothing unless `object` is `None`, a number, a NumPy scalar, a ctypes value or, if `wanted` is
  /// a struct, bytes on the host. Throws `BadValue` for a number that is out of range.
  std::optional<detail::Argument> read(nb::handle object, const Type& wanted);

  /// For what is no array either: anything with `__index__` or `__float__`. Throws `BadValue`.
  detail::Argument read_other(nb::handle object, const Type& wanted);

  /// A value of `type`, from a copy of these bytes.
  detail::Argument hold(Type type, const void* bytes);

 private:
  struct Held {
    Type type;
    std::string bytes;
  };

  std::optional<detail::Argument> from_buffer(nb::handle object, const Type& wanted);
  detail::Argument from_integer(nb::handle number, const Type& wanted);
  detail::Argument from_complex(nb::handle number, const Type& wanted);
  detail::Argument from_host_array(const Py_buffer& buffer);

  std::forward_list<Held> held_;
};

}  // namespace kiln::bindings
