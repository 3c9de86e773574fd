#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <typeinfo>

#include "kiln/detail/export.hpp"

namespace kiln {

/// How a value is represented. An enumeration counts as its underlying type.
enum class TypeKind : std::uint8_t {
  unknown,  ///< Code from elsewhere did not say.
  none,     ///< `void`
  boolean,
  signed_integer,
  unsigned_integer,
  floating,  ///< IEEE 754: `__half`, `float`, `double`.
  bfloat,
  structure,  ///< A class, union or array.
  pointer,
  integer_or_pointer,  ///< All that PTX says of either.
};

/// A C++ type, as far as checking an argument needs it.
struct Type {
  TypeKind kind = TypeKind::unknown;
  std::size_t size = 0;  ///< In bytes, or 0 if not known.
  std::string name{};    ///< As C++ spells it. May be empty for a number.

  bool operator==(const Type&) const = default;
};

/// The type's name, or else words for what is known of it, such as "float64".
KILN_API std::string to_string(const Type& type);

namespace detail {

/// Spells `T`, given `typeid(T*)`, which keeps qualifiers and suits incomplete types too.
KILN_API std::string pointee_name(const std::type_info& pointer);
/// Whether it is a complex float or double, under any of their names.
KILN_API bool is_complex(const Type& type) noexcept;
KILN_API Type named_type(TypeKind kind, std::size_t size, const std::type_info& pointer);

template <class T>
constexpr TypeKind kind_of() {
  if constexpr (std::is_void_v<T>) {
    return TypeKind::none;
  } else if constexpr (std::is_enum_v<T>) {
    return kind_of<std::underlying_type_t<T> >();
  } else if constexpr (std::is_same_v<T, bool>) {
    return TypeKind::boolean;
  } else if constexpr (std::is_integral_v<T>) {
    return std::is_signed_v<T> ? TypeKind::signed_integer : TypeKind::unsigned_integer;
  } else if constexpr (std::is_floating_point_v<T>) {
    return TypeKind::floating;
  } else if constexpr (std::is_pointer_v<T>) {
    return TypeKind::pointer;
  } else {
    return TypeKind::structure;
  }
}

template <class T>
Type make_type() {
  if constexpr (std::is_arithmetic_v<T>) {
    return {.kind = kind_of<T>(), .size = sizeof(T)};
  } else if constexpr (std::is_void_v<T>) {
    return {.kind = TypeKind::none};
  } else if constexpr (requires { sizeof(T); }) {
    return named_type(kind_of<T>(), sizeof(T), typeid(T*));
  } else {
    return named_type(kind_of<T>(), 0, typeid(T*));
  }
}

}  // namespace detail

template <class T>
[[gnu::always_inline]] inline const Type& type_of() {
  // Never destroyed, so that the destructors of static objects can still launch.
  union Immortal {
    Type type = detail::make_type<std::remove_cv_t<T> >();
    Immortal() {}
    ~Immortal() {}
  };
  static const Immortal immortal;
  return immortal.type;
}

}  // namespace kiln

#endif
