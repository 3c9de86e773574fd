#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "kiln/array_view.hpp"
#include "kiln/device_span.hpp"
#include "kiln/pinned_buffer.hpp"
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
    object,  ///< `address` points to the value.
    array,   ///< `address` points to an `AnyArrayView`.
  };

  Form form;
  const Type* type;  ///< For a pointer or an array, what it points to.
  union {
    std::int64_t signed_integer;
    std::uint64_t unsigned_integer;
    double floating;
    const void* address;
    std::byte bytes[16];
  } value;
};

template <class T>
Argument pointer_argument(T* pointer) {
  return {std::is_const_v<T> ? Argument::Form::const_pointer : Argument::Form::pointer,
          &type_of<T>(),
          {.address = const_cast<const std::remove_cv_t<T>*>(pointer)}};
}

template <class T>
Argument make_argument(const PinnedBuffer<T>& buffer) {
  return pointer_argument(buffer.data());
}

template <class T>
Argument make_argument(const T& value) {
  using enum Argument::Form;
  if constexpr (DeviceRange<T>) {
    return pointer_argument(value.data());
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
    return {kind_of<T>() == TypeKind::signed_integer ? signed_integer : unsigned_integer,
            &type_of<T>(),
            {.signed_integer = static_cast<std::int64_t>(value)}};
  } else {
    static_assert(DeviceValue<T> && !std::is_array_v<T>,
                  "a kernel cannot take host memory; copy it to a kiln::Buffer and pass that");
    return {object, &type_of<T>(), {.address = std::addressof(value)}};
  }
}

/// Converts a number or checks a struct as a launch would, and gives the bytes of the result.
KILN_API const void* convert_argument(Argument& argument, const Type& type);

}  // namespace kiln::detail
