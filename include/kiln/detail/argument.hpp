#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "kiln/array_view.hpp"
#include "kiln/device_span.hpp"
#include "kiln/pinned_buffer.hpp"
#include "kiln/reinterpret.hpp"
#include "kiln/type.hpp"

namespace kiln::detail {

/// One argument of a launch, with its type erased. The launch converts a number where it stands.
struct Argument {
  enum class Form : std::uint8_t {
    signed_integer,
    unsigned_integer,
    floating,
    pointer,
    const_pointer,
    object,   ///< `address` points to the value.
    array,    ///< `address` points to an `AnyArrayView`.
    numbers,  ///< `address` points to a value that is `count` numbers of `type`.
  };
  static constexpr std::size_t unknown = SIZE_MAX;

  Form form;
  const Type* type;  ///< For a pointer or an array, what it points to.
  union {
    std::int64_t signed_integer;
    std::uint64_t unsigned_integer;
    double floating;
    const void* address;
    std::byte bytes[16];
  } value;
  std::size_t count = unknown;       ///< For a pointer, of the elements behind it.
  const Context* context = nullptr;  ///< For a `Buffer`, as `context_of`.
  bool is_reinterpreted = false;
  bool may_be_address = false;  ///< For an integer: it has the type of a `CUdeviceptr`.
};

/// Room on the stack for up to `size` arguments, which costs nothing where it goes unused.
template <std::size_t size>
union ArgumentRoom {
  ArgumentRoom() {}  // NOLINT(modernize-use-equals-default): that would delete it.
  std::array<Argument, size> arguments;
};

template <class T>
Argument pointer_argument(T* pointer, std::size_t count = Argument::unknown) {
  return {std::is_const_v<T> ? Argument::Form::const_pointer : Argument::Form::pointer,
          &type_of<T>(),
          {.address = const_cast<const std::remove_cv_t<T>*>(pointer)},
          count};
}

template <class T>
Argument make_argument(const PinnedBuffer<T>& buffer) {
  return pointer_argument(buffer.data(), buffer.size());
}

template <class T>
Argument make_argument(const Buffer<T>& buffer) {
  Argument argument = pointer_argument(buffer.data(), buffer.size());
  argument.context = BufferAccess::context(buffer);
  return argument;
}

template <class T, std::size_t count>
  requires std::is_arithmetic_v<T> && (count > 0)
Argument make_argument(const std::array<T, count>& numbers) {
  return {Argument::Form::numbers, &type_of<T>(), {.address = numbers.data()}, count};
}

template <class T>
Argument make_argument(const T& value) {
  using enum Argument::Form;
  if constexpr (DeviceRange<T>) {
    return pointer_argument(value.data(), value.size());
  } else if constexpr (std::is_base_of_v<AnyArrayView, T>) {
    return {array, &value.element(), {.address = static_cast<const AnyArrayView*>(&value)}};
  } else if constexpr (std::is_null_pointer_v<T>) {
    return pointer_argument(static_cast<void*>(nullptr));
  } else if constexpr (std::is_pointer_v<T>) {
    return pointer_argument(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return {floating, &type_of<T>(), {.floating = static_cast<double>(value)}};
  } else if constexpr ((std::is_integral_v<T> || std::is_enum_v<T>) && sizeof(T) <= 8) {
    // A signed value keeps its sign in the upper bits.
    return {.form = kind_of<T>() == TypeKind::signed_integer ? signed_integer : unsigned_integer,
            .type = &type_of<T>(),
            .value = {.signed_integer = static_cast<std::int64_t>(value)},
            .may_be_address = std::is_same_v<T, unsigned long long>};
  } else {
    static_assert(DeviceValue<T> && !std::is_array_v<T>,
                  "a kernel cannot take host memory; copy it to a kiln::Buffer and pass that");
    return {object, &type_of<T>(), {.address = std::addressof(value)}};
  }
}

template <class Array>
Argument make_argument(const Reinterpreted<Array>& given) {
  Argument argument = make_argument(given.array);
  argument.is_reinterpreted = true;
  return argument;
}

/// Converts a number or checks a struct as a launch would, and gives the bytes of the result.
KILN_API const void* convert_argument(Argument& argument, const Type& type);

}  // namespace kiln::detail
