#include "runtime/arguments.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "code/spelling.hpp"
#include "runtime/small_float.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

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

bool is_pointer(const Argument& argument) {
  return argument.form == Form::pointer || argument.form == Form::const_pointer;
}

bool is_integer(const Argument& argument) {
  return argument.form == Form::signed_integer || argument.form == Form::unsigned_integer;
}

bool is_negative(const Argument& argument) {
  return argument.form == Form::signed_integer && argument.value.signed_integer < 0;
}

/// Reads a number or pointer that came as bytes, as `__half` and run-time values do.
void unwrap(Argument& argument) {
  const Type& type = *argument.type;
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
    const std::size_t spare = is_signed ? 64 - (8 * type.size) : 0;
    argument.form = is_signed ? Form::signed_integer : Form::unsigned_integer;
    argument.value.signed_integer = static_cast<std::int64_t>(bits << spare) >> spare;
  }
}

/// CUDA's own types, such as float2, have the same name on the host, so another name is a mistake.
bool is_vector_type(std::string_view name) {
  constexpr auto stems = std::to_array<std::string_view>(
      {"char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "longlong", "ulonglong",
       "float", "double", "__half", "__nv_bfloat16"});
  return !name.empty() && name.back() >= '1' && name.back() <= '4' &&
         std::ranges::count(stems, name.substr(0, name.size() - 1)) > 0;
}

bool objects_agree(const Type& given, const Type& wanted) {
  return given.size == wanted.size &&
         !(is_vector_type(given.name) && is_vector_type(wanted.name) && given.name != wanted.name);
}

struct Range {
  std::int64_t least;
  std::uint64_t most;
};

Range range_of(const Type& type) {
  if (type.kind == TypeKind::boolean) {
    return {0, 1};
  }
  const std::uint64_t all = ~std::uint64_t{0} >> (64 - (8 * std::min<std::size_t>(type.size, 8)));
  const bool only_signed = type.kind == TypeKind::signed_integer && type.size <= 8;
  return {type.kind == TypeKind::unsigned_integer ? 0 : static_cast<std::int64_t>(~(all >> 1)),
          only_signed ? all >> 1 : all};
}

bool convert_to_integer(Argument& argument, const Type& type) {
  if (!is_integer(argument)) {
    return false;
  }
  const Range range = range_of(type);
  if (is_negative(argument) ? argument.value.signed_integer < range.least
                            : argument.value.unsigned_integer > range.most) {
    return false;
  }
  // The low bytes come first, so only a wider parameter needs more.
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

/// Where only the size is known, nothing can be converted, so the value goes as it came.
bool pass_as_given(Argument& argument, const Type& type) {
  if (is_pointer(argument)) {
    return type.size == sizeof(void*);
  }
  return argument.type->size == type.size &&
         (argument.form != Form::floating || convert_to_floating(argument, *argument.type));
}

bool convert(Argument& argument, const Parameter& parameter) {
  const Type& type = parameter.type;
  if (argument.form == Form::object) {
    const bool opaque = type.kind == TypeKind::unknown || argument.type->kind == TypeKind::unknown;
    return (opaque || type.kind == argument.type->kind) && objects_agree(*argument.type, type);
  }
  switch (type.kind) {
    case TypeKind::pointer:
      return is_pointer(argument) && pointees_agree(*argument.type, parameter.pointee) &&
             (argument.form == Form::pointer || parameter.read_only);
    case TypeKind::integer_or_pointer:
      return is_pointer(argument) ? type.size == sizeof(void*) : convert_to_integer(argument, type);
    case TypeKind::boolean:
    case TypeKind::signed_integer:
    case TypeKind::unsigned_integer: return convert_to_integer(argument, type);
    case TypeKind::floating:
    case TypeKind::bfloat: return convert_to_floating(argument, type);
    case TypeKind::unknown: return pass_as_given(argument, type);
    default: return false;
  }
}

std::string with_article(const std::string& noun) {
  return (contains("aeioAEIO8", noun.substr(0, 1)) ? "an " : "a ") + noun;
}

const AnyArrayView& array_of(const Argument& argument) {
  return *static_cast<const AnyArrayView*>(argument.value.address);
}

std::string describe(const Argument& argument) {
  const std::string type = to_string(*argument.type);
  switch (argument.form) {
    case Form::signed_integer: return fmt::format("the {} {}", type, argument.value.signed_integer);
    case Form::unsigned_integer:
      return fmt::format("the {} {}", type, argument.value.unsigned_integer);
    case Form::floating: return fmt::format("the {} {:g}", type, argument.value.floating);
    case Form::object:
      return argument.type->name.empty()
                 ? with_article(type)
                 : fmt::format("{} of {} bytes", with_article(type), argument.type->size);
    default: break;
  }
  const std::string array =
      argument.type->kind == TypeKind::none ? "void pointer" : type + " array";
  return with_article(argument.form == Form::const_pointer ? "read-only " + array : array);
}

std::string describe(const AnyArrayView& array) {
  return fmt::format(
      "{} of shape {} and strides {}",
      describe({array.is_read_only() ? Form::const_pointer : Form::pointer, &array.element(), {}}),
      to_string(array.shape()), to_string(array.strides()));
}

std::string explain(const Argument& argument, const Parameter& parameter) {
  const Type& type = parameter.type;
  if (view_rank(parameter) > 0) {
    return argument.form == Form::array ? "" : ", which takes an array with its shape";
  }
  if (argument.form == Form::array) {
    return "; a pointer takes only a contiguous array in C order, so copy it, or declare a "
           "kiln::StridedView from <kiln/strided_view.cuh>";
  }
  if (type.kind == TypeKind::unknown) {
    return fmt::format("; the code shows only that it has {} bytes, so pass that very type",
                       type.size);
  }
  if (type.kind == TypeKind::structure) {
    return fmt::format(", of {} bytes", type.size);
  }
  if (type.kind == TypeKind::pointer) {
    if (is_pointer(argument) && argument.type->kind == TypeKind::structure &&
        parameter.pointee.kind == TypeKind::structure) {
      return fmt::format(
          "; their elements have {} and {} bytes, and must agree in name and size "
          "unless passed as void*",
          argument.type->size, parameter.pointee.size);
    }
    return is_integer(argument) ? "; cast an address to a pointer" : "";
  }
  if (is_integer(argument)) {
    return fmt::format(", which holds {} to {}", range_of(type).least, range_of(type).most);
  }
  return argument.form == Form::floating ? "; round it to an integer first" : "";
}

[[noreturn]] void fail_argument(const KernelInfo& kernel, std::size_t index,
                                const Argument& argument) {
  const Parameter& parameter = kernel.signature.parameters[index];
  fail("{}: argument {} is {}, but the parameter is {}{}{}{}", to_string(kernel), index + 1,
       argument.form == Form::array ? describe(array_of(argument)) : describe(argument),
       to_string(parameter.type), parameter.name.empty() ? "" : " ", parameter.name,
       explain(argument, parameter));
}

[[noreturn]] void fail_count(const KernelInfo& kernel, std::size_t given) {
  const std::vector<Parameter>& parameters = kernel.signature.parameters;
  std::string missing;
  if (given < parameters.size()) {
    missing = fmt::format("; the first one missing is {} {}", to_string(parameters[given].type),
                          parameters[given].name);
  }
  fail("{}: it takes {} argument{}, but was given {}{}", to_string(kernel), parameters.size(),
       parameters.size() == 1 ? "" : "s", given, trim(missing));
}

/// The usual case, in few instructions: a number or an array of numbers, of the very type wanted.
bool take_exact(Argument& argument, const Parameter& parameter) {
  const Type& given = *argument.type;
  const Type& wanted = is_pointer(argument) ? parameter.pointee : parameter.type;
  if (given.kind != wanted.kind || given.size != wanted.size || given.kind == TypeKind::unknown ||
      given.kind >= TypeKind::structure || argument.form >= Form::object ||
      (is_pointer(argument) && parameter.type.kind != TypeKind::pointer)) {
    return false;
  }
  if (argument.form == Form::floating && given.size == sizeof(float)) {
    store(argument, static_cast<float>(argument.value.floating));
  }
  return argument.form != Form::const_pointer || parameter.read_only;
}

/// Null if the argument does not fit.
void* bind_value(Argument& argument, const Parameter& parameter) {
  if (argument.form == Form::object) {
    unwrap(argument);
  }
  if (!convert(argument, parameter)) {
    return nullptr;
  }
  return argument.form == Form::object ? const_cast<void*>(argument.value.address)
                                       : &argument.value;
}

void* bind_array(Argument& argument, const Parameter& parameter, PackedViews& views) {
  const AnyArrayView& array = array_of(argument);
  if (view_rank(parameter) > 0) {
    return pack_view(array, parameter, views);
  }
  if (!array.is_contiguous()) {
    return nullptr;
  }
  argument.form = array.is_read_only() ? Form::const_pointer : Form::pointer;
  argument.value.address = array.address();
  return bind_value(argument, parameter);
}

[[gnu::noinline]] void* bind_other(const KernelInfo& kernel, std::size_t index, Argument& argument,
                                   PackedViews& views) {
  const Parameter& parameter = kernel.signature.parameters[index];
  void* const address = argument.form == Form::array ? bind_array(argument, parameter, views)
                                                     : bind_value(argument, parameter);
  if (address == nullptr) {
    fail_argument(kernel, index, argument);
  }
  return address;
}

}  // namespace

const void* convert_argument(Argument& argument, const Type& type) {
  const Parameter parameter{.type = type};
  const void* const address = bind_value(argument, parameter);
  if (address == nullptr) {
    fail("{} cannot be stored as {}{}", describe(argument), to_string(type),
         explain(argument, parameter));
  }
  return address;
}

void bind_arguments(const KernelInfo& kernel, std::span<Argument> arguments, void** addresses,
                    PackedViews& views) {
  const std::vector<Parameter>& parameters = kernel.signature.parameters;
  if (arguments.size() != parameters.size()) [[unlikely]] {
    fail_count(kernel, arguments.size());
  }
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    Argument& argument = arguments[index];
    addresses[index] = take_exact(argument, parameters[index])
                           ? &argument.value
                           : bind_other(kernel, index, argument, views);
  }
}

}  // namespace kiln::detail
