#include "runtime/arguments.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>

#include "runtime/argument_errors.hpp"
#include "runtime/argument_forms.hpp"
#include "runtime/number_types.hpp"
#include "runtime/small_float.hpp"

namespace kiln::detail {
namespace {

using Form = Argument::Form;

template <class T>
T load(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
void store(Argument& argument, T value) {
  std::memcpy(static_cast<void*>(argument.value.bytes), &value, sizeof value);
}

/// Reads a number or pointer that came as bytes, as `__half` and run-time values do.
void unwrap(Argument& argument, const Type& type) {
  const void* const bytes = argument.value.address;
  if (type.kind == TypeKind::floating || type.kind == TypeKind::bfloat) {
    argument.form = Form::floating;
    argument.value.floating = type.size == 2   ? widen(load<std::uint16_t>(bytes), type.kind)
                              : type.size == 4 ? load<float>(bytes)
                                               : load<double>(bytes);
  } else if (type.kind == TypeKind::pointer) {
    argument = pointer_argument(load<void*>(bytes));
  } else if (type.size <= 8 && type.kind >= TypeKind::boolean &&
             type.kind <= TypeKind::unsigned_integer) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, bytes, type.size);
    const bool is_signed = type.kind == TypeKind::signed_integer;
    const std::size_t unused_bits = is_signed ? 64 - (8 * type.size) : 0;
    argument.form = is_signed ? Form::signed_integer : Form::unsigned_integer;
    argument.value.signed_integer = static_cast<std::int64_t>(bits << unused_bits) >> unused_bits;
  }
}

/// Whether the argument's numbers suit a vector type such as float4. A vector takes only its own
/// element type. From a plain array it also takes integers of the other sign, raw bytes, and the
/// bits of 16-bit numbers.
bool numbers_agree(const Argument& argument, const Type& wanted) {
  const auto given = number_type(*argument.type);
  const auto vector = number_type(wanted);
  if (!given || !vector || given->format == vector->format) {
    return true;
  }
  const NumberFormat& from = given->format;
  const NumberFormat& to = vector->format;
  const auto is_integral = [](const NumberFormat& format) {
    return format.kind == TypeKind::signed_integer || format.kind == TypeKind::unsigned_integer;
  };
  const bool differ_in_sign = from.size == to.size && is_integral(from) && is_integral(to);
  const bool is_raw = is_integral(from) && (from.size == 1 || (from.size == 2 && to.size == 2));
  return argument.form == Form::numbers
             ? differ_in_sign || is_raw
             : differ_in_sign && (wanted.name == "dim3" || argument.type->name == "dim3");
}

/// The classes that are one 16-bit number, such as `cutlass::half_t`, convert as `__half` does.
std::optional<Type> as_half(const Type& type) {
  const auto number = type.size == 2 ? number_type(type) : std::nullopt;
  return number && number->lanes == 1 &&
                 (number->format.kind == TypeKind::floating ||
                  number->format.kind == TypeKind::bfloat)
             ? std::optional{Type{number->format.kind, 2}}
             : std::nullopt;
}

bool convert_to_integer(Argument& argument, const Type& type) {
  if (!is_integer(argument) || !is_within(argument, range_of(type.kind, type.size))) {
    return false;
  }
  // The host is little-endian, so only a 128-bit parameter reads the sign extension.
  store(argument,
        std::array{argument.value.signed_integer, std::int64_t{is_negative(argument) ? -1 : 0}});
  return true;
}

template <class Floating>
Floating to_floating(const Argument& argument) {
  if (argument.form == Form::floating) {
    return static_cast<Floating>(argument.value.floating);
  }
  return is_negative(argument) ? static_cast<Floating>(argument.value.signed_integer)
                               : static_cast<Floating>(argument.value.unsigned_integer);
}

bool convert_to_floating(Argument& argument, const Type& type) {
  if (argument.form != Form::floating && !is_integer(argument)) {
    return false;
  }
  if (type.size == sizeof(float)) {
    store(argument, to_floating<float>(argument));
  } else if (type.size == sizeof(double)) {
    store(argument, to_floating<double>(argument));
  } else {
    store(argument, narrow(to_floating<double>(argument), type.kind));
  }
  return true;
}

/// Whether a parameter of unknown kind, which may be a pointer to anything, accepts this address.
bool takes_address(const Argument& argument, const Type& type) {
  return type.size == sizeof(void*) &&
         find_mismatch(argument, {.pointee = type_of<void>(), .read_only = true}) ==
             ArrayMismatch::none;
}

/// Where only the size is known, nothing can be converted, so the value goes as it came.
bool pass_as_given(Argument& argument, const Type& type) {
  if (is_pointer(argument)) {
    return takes_address(argument, type);
  }
  return argument.type->size == type.size &&
         (argument.form != Form::floating || convert_to_floating(argument, *argument.type));
}

bool convert_to_pointer(Argument& argument, const Parameter& parameter) {
  return argument.may_be_address ||
         (is_pointer(argument) && find_mismatch(argument, parameter) == ArrayMismatch::none);
}

bool convert(Argument& argument, const Parameter& parameter) {
  const Type& type = parameter.type;
  if (argument.form == Form::object || argument.form == Form::numbers) {
    const TypeKind kind =
        argument.form == Form::numbers ? TypeKind::structure : argument.type->kind;
    const bool opaque = type.kind == TypeKind::unknown || kind == TypeKind::unknown;
    return (opaque || type.kind == kind) && size_of_value(argument) == type.size &&
           numbers_agree(argument, type);
  }
  switch (type.kind) {
    case TypeKind::pointer: return convert_to_pointer(argument, parameter);
    case TypeKind::integer_or_pointer:
      return is_pointer(argument) ? takes_address(argument, type)
                                  : convert_to_integer(argument, type);
    case TypeKind::boolean:
    case TypeKind::signed_integer:
    case TypeKind::unsigned_integer: return convert_to_integer(argument, type);
    case TypeKind::floating:
    case TypeKind::bfloat: return convert_to_floating(argument, type);
    case TypeKind::unknown: return pass_as_given(argument, type);
    case TypeKind::structure: {
      const std::optional<Type> half = as_half(type);
      return half && convert_to_floating(argument, *half);
    }
    default: return false;
  }
}

/// Converts a non-array argument. Returns the address of its value, or null if it does not fit.
void* bind_value(Argument& argument, const Parameter& parameter) {
  if (argument.form == Form::object) {
    const bool is_for_number =
        parameter.type.kind == TypeKind::floating || parameter.type.kind == TypeKind::bfloat;
    const std::optional<Type> half = is_for_number ? as_half(*argument.type) : std::nullopt;
    unwrap(argument, half ? *half : *argument.type);
  }
  if (!convert(argument, parameter)) {
    return nullptr;
  }
  return argument.form == Form::object || argument.form == Form::numbers
             ? const_cast<void*>(argument.value.address)
             : &argument.value;
}

void* bind_array(Argument& argument, const Parameter& parameter, PackedViews& views) {
  const AnyArrayView& array = array_of(argument);
  if (view_rank(parameter) > 0) {
    return find_mismatch(argument, parameter) == ArrayMismatch::none ? pack_view(array, views)
                                                                     : nullptr;
  }
  const TypeKind kind = parameter.type.kind;
  const bool fits = kind == TypeKind::pointer
                        ? find_mismatch(argument, parameter) == ArrayMismatch::none
                        : (kind == TypeKind::unknown || kind == TypeKind::integer_or_pointer) &&
                              takes_address(argument, parameter.type);
  if (!fits) {
    return nullptr;
  }
  argument.value.address = array.address();
  return &argument.value;
}

}  // namespace

const void* convert_argument(Argument& argument, const Type& type) {
  const void* const address = bind_value(argument, {.type = type});
  if (address == nullptr) {
    fail_conversion(argument, type);
  }
  return address;
}

void bind_arguments(const KernelInfo& kernel, std::span<Argument> arguments, std::size_t first,
                    void** addresses, PackedViews& views) {
  const std::vector<Parameter>& parameters = kernel.signature.parameters;
  if (arguments.size() != parameters.size()) {
    fail_count(kernel, arguments.size());
  }
  for (std::size_t index = first; index < arguments.size(); ++index) {
    Argument& argument = arguments[index];
    addresses[index] = argument.form == Form::array ? bind_array(argument, parameters[index], views)
                                                    : bind_value(argument, parameters[index]);
    if (addresses[index] == nullptr) {
      fail_argument(kernel, index, argument);
    }
  }
}

}  // namespace kiln::detail
