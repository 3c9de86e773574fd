#include "python/scalars.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "python/libraries.hpp"

namespace kiln::bindings {
namespace {

using detail::Argument;
using detail::make_argument;

bool is_floating(const Type& type) {
  return type.kind == TypeKind::floating || type.kind == TypeKind::bfloat;
}

/// The size of the real part of a complex type, or 0 for any other type.
std::size_t complex_part(const Type& type) { return detail::is_complex(type) ? type.size / 2 : 0; }

/// Returns `value`. Throws if it is finite, but would become infinite as `wanted`.
double in_range(double value, const Type& wanted) {
  if (std::abs(value) < half_overflow || !std::isfinite(value)) {
    return value;
  }
  const auto is = [&](TypeKind kind, std::size_t size) {
    return detail::is_same_element(wanted, {kind, size});
  };
  if (wanted.size == 2
          ? is(TypeKind::floating, 2) || (is(TypeKind::bfloat, 2) && std::abs(value) >= 0x1.ffp127)
          : wanted.kind == TypeKind::floating && wanted.size == 4 &&
                std::abs(value) >= 0x1.ffffffp127) {
    fail<BadValue>("is {:g}, which is too large for {}", value, to_string(wanted));
  }
  return value;
}

template <class T>
T read_as(const Py_buffer& buffer) {
  T value{};
  std::memcpy(&value, buffer.buf, sizeof value);
  return value;
}

/// Takes over the result of a call to Python's C API. On an error it is null, and the error is
/// cleared.
nb::object checked(PyObject* result) {
  PyErr_Clear();
  return nb::steal(result);
}

/// What a format of Python's struct module holds, if that is one number or pointer.
TypeKind kind_of_format(std::string_view format) {
  format.remove_prefix(std::min(format.find_first_not_of("@=<"), format.size()));
  const auto is_one_of = [&](std::string_view codes) {
    return format.size() == 1 && codes.find(format[0]) != std::string_view::npos;
  };
  return is_one_of("bhilqn")                         ? TypeKind::signed_integer
         : is_one_of("BHILQNc")                      ? TypeKind::unsigned_integer
         : is_one_of("efd")                          ? TypeKind::floating
         : is_one_of("?")                            ? TypeKind::boolean
         : is_one_of("P") || format.starts_with('&') ? TypeKind::pointer
                                                     : TypeKind::structure;
}

/// A format without the names of a record's fields, which stand between colons.
std::string without_field_names(std::string_view format) {
  std::string codes;
  bool is_in_name = false;
  for (const char letter : format) {
    is_in_name ^= letter == ':';
    codes.append(is_in_name || letter == ':' ? 0 : 1, letter);
  }
  return codes;
}

/// The type of all the numbers in an array or a record, if they have but one.
std::optional<Type> lane_of(const Py_buffer& buffer) {
  std::string codes = without_field_names(buffer.format != nullptr ? buffer.format : "B");
  if (!codes.starts_with('T')) {
    const bool is_complex = codes.starts_with('Z');
    const TypeKind kind = kind_of_format(codes.substr(is_complex ? 1 : 0));
    const auto size = static_cast<std::size_t>(buffer.itemsize) / (is_complex ? 2 : 1);
    return kind < TypeKind::structure ? std::optional{Type{kind, size}} : std::nullopt;
  }
  std::erase_if(codes, [](char letter) { return std::strchr("T{}@=<", letter) != nullptr; });
  const auto size =
      static_cast<std::size_t>(buffer.itemsize) / std::max<std::size_t>(codes.size(), 1);
  const TypeKind kind = kind_of_format(codes.substr(0, 1));
  const bool is_uniform = kind < TypeKind::structure && std::has_single_bit(size) && size <= 8 &&
                          size * codes.size() == static_cast<std::size_t>(buffer.itemsize) &&
                          codes.find_first_not_of(codes[0]) == std::string::npos;
  return is_uniform ? std::optional{Type{kind, size}} : std::nullopt;
}

}  // namespace

std::optional<Argument> Scalars::read(nb::handle object, const Type& wanted) {
  PyObject* const value = object.ptr();
  if (PyComplex_Check(value) || (wanted.kind == TypeKind::structure && complex_part(wanted) > 0 &&
                                 (PyFloat_Check(value) || PyLong_Check(value)))) {
    return from_complex(object, wanted);
  }
  if (PyBool_Check(value)) {
    return make_argument(value == Py_True);
  }
  if (PyLong_Check(value)) {
    return from_integer(object, wanted);
  }
  if (PyFloat_Check(value)) {
    return make_argument(in_range(PyFloat_AS_DOUBLE(value), wanted));
  }
  if (object.is_none()) {
    return make_argument(nullptr);
  }
  // CuPy claims the buffer protocol, and takes microseconds to refuse.
  return PyObject_CheckBuffer(value) != 0 && !is_cupy_array(object) ? from_buffer(object, wanted)
                                                                    : std::nullopt;
}

Argument Scalars::read_other(nb::handle object, const Type& wanted) {
  if (const nb::object integer = checked(PyNumber_Index(object.ptr()))) {
    return from_integer(integer, wanted);
  }
  if (nb::hasattr(object, "__float__")) {
    return make_argument(in_range(nb::cast<double>(object.attr("__float__")()), wanted));
  }
  fail<BadValue>(
      "is {}, but must be a number, a NumPy record, a ctypes value, or an array on the GPU",
      show(object));
}

std::optional<Argument> Scalars::from_buffer(nb::handle object, const Type& wanted) {
  Py_buffer buffer{};
  if (PyObject_GetBuffer(object.ptr(), &buffer, PyBUF_ND | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> release{&buffer, PyBuffer_Release};
  const std::string_view format = buffer.format != nullptr ? buffer.format : "B";
  const auto size = static_cast<std::size_t>(buffer.len);
  if (format.size() > 1 && without_field_names(format).find_first_of(">!") != std::string::npos) {
    fail<BadValue>("has big-endian numbers, which the GPU would misread");
  }
  const bool wants_struct = wanted.kind == TypeKind::structure || wanted.kind == TypeKind::unknown;
  if (buffer.ndim > 0 || (wanted.kind == TypeKind::pointer && nb::hasattr(object, "__len__"))) {
    // Where only a size is known, an array is more likely meant for a pointer.
    const bool is_struct =
        wanted.kind == TypeKind::structure || (wants_struct && format.starts_with('T'));
    return is_struct && size > 0 ? std::optional{from_host_array(buffer)} : std::nullopt;
  }
  if (format.starts_with('Z') && wanted.kind != TypeKind::unknown) {
    return from_complex(object, wanted);
  }
  const TypeKind kind = kind_of_format(format);
  if (format.starts_with('T') && wants_struct && size > 0) {
    return from_host_array(buffer);
  }
  if (kind < TypeKind::structure && wanted.kind == TypeKind::structure &&
      complex_part(wanted) > 0) {
    return from_complex(nb::hasattr(object, "value") ? object.attr("value") : nb::borrow(object),
                        wanted);
  }
  const bool is_integer = kind == TypeKind::signed_integer || kind == TypeKind::unsigned_integer;
  if (is_integer && wanted.kind == TypeKind::pointer && size == sizeof(void*)) {
    return hold({TypeKind::pointer, size}, buffer.buf);
  }
  if (kind == TypeKind::floating && size == sizeof(float) && wanted.size == size) {
    return make_argument(read_as<float>(buffer));
  }
  if (kind == TypeKind::signed_integer && size == sizeof(int) && !is_floating(wanted)) {
    return make_argument(read_as<int>(buffer));
  }
  Argument argument = hold({kind, size}, buffer.buf);
  if (is_floating(wanted) && wanted.size < 8 && kind != TypeKind::structure &&
      kind != TypeKind::pointer) {
    Argument widened = argument;
    in_range(*static_cast<const double*>(detail::convert_argument(widened, type_of<double>())),
             wanted);
  }
  return argument;
}

// The argument records its element type, so that a vector of another type can refuse it.
Argument Scalars::from_host_array(const Py_buffer& buffer) {
  const auto size = static_cast<std::size_t>(buffer.len);
  Argument argument = hold({TypeKind::structure, size}, buffer.buf);
  if (const std::optional<Type> lane = lane_of(buffer)) {
    held_.front().type = *lane;
    argument.form = Argument::Form::numbers;
    argument.count = size / lane->size;
  }
  return argument;
}

Argument Scalars::from_integer(nb::handle number, const Type& wanted) {
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (overflow == 0 && (wanted.kind != TypeKind::pointer || value >= 0)) {
    in_range(static_cast<double>(value), wanted);
    return wanted.kind == TypeKind::pointer ? make_argument(std::bit_cast<void*>(value))
                                            : make_argument(value);
  }
  if (is_floating(wanted)) {
    if (const nb::object real = checked(PyNumber_Float(number.ptr()))) {
      return make_argument(in_range(nb::cast<double>(real), wanted));
    }
  } else if (std::uint64_t large = 0; nb::try_cast(number, large)) {
    return wanted.kind == TypeKind::pointer ? make_argument(std::bit_cast<void*>(large))
                                            : make_argument(large);
  } else if (wanted.size == 16 && wanted.kind != TypeKind::structure) {
    const bool is_signed = wanted.kind == TypeKind::signed_integer;
    if (nb::cast<int>(number.attr("bit_length")()) <= (is_signed ? 127 : 128) &&
        (is_signed || overflow > 0)) {
      return hold(wanted,
                  nb::bytes{number.attr("to_bytes")(16, "little", "signed"_a = is_signed)}.c_str());
    }
  }
  fail<BadValue>("is {}, which is out of the range of {}", show(number), to_string(wanted));
}

Argument Scalars::from_complex(nb::handle number, const Type& wanted) {
  const Py_complex value = PyComplex_AsCComplex(number.ptr());
  if (PyErr_Occurred() != nullptr) {
    throw nb::python_error{};
  }
  if (complex_part(wanted) == sizeof(float)) {
    const std::array parts{static_cast<float>(in_range(value.real, type_of<float>())),
                           static_cast<float>(in_range(value.imag, type_of<float>()))};
    return hold(wanted, parts.data());
  }
  if (complex_part(wanted) == 0 && wanted.kind != TypeKind::unknown) {
    fail<BadValue>("is the complex number {}, which cannot become {}", show(number),
                   to_string(wanted));
  }
  return hold({TypeKind::structure, sizeof value}, &value);
}

Argument Scalars::hold(Type type, const void* bytes) {
  std::string copy{static_cast<const char*>(bytes), type.size};
  held_.push_front({std::move(type), std::move(copy)});
  return {Argument::Form::object, &held_.front().type, {.address = held_.front().bytes.data()}};
}

}  // namespace kiln::bindings
