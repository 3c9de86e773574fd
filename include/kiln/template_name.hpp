#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>

#include "kiln/detail/export.hpp"
#include "kiln/type.hpp"

namespace kiln {

/// `T` as source text, such as "const float*". Device code must know a class by the same name; the
/// host's anonymous namespaces are left out.
template <class T>
std::string type_name() {
  return detail::pointee_name(typeid(T*));
}

namespace detail {

KILN_API std::string join_template(std::string_view name,
                                   std::initializer_list<std::string> arguments);
KILN_API std::string integer_literal(long long value);
KILN_API std::string integer_literal(unsigned long long value);

inline std::string template_argument(std::string_view text) { return std::string{text}; }

template <class T>
std::string template_argument(std::type_identity<T> /*type*/) {
  return type_name<T>();
}

// The cast keeps the value's type, which a parameter declared `auto` would otherwise lose.
template <class T>
  requires std::integral<T> || std::is_enum_v<T>
std::string template_argument(T value) {
  if constexpr (std::same_as<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::same_as<T, int>) {
    return std::to_string(value);
  } else if constexpr (kind_of<T>() == TypeKind::signed_integer) {
    return "(" + type_name<T>() + ")" + integer_literal(static_cast<long long>(value));
  } else {
    return "(" + type_name<T>() + ")" + integer_literal(static_cast<unsigned long long>(value));
  }
}

}  // namespace detail

/// Stands for the type `T` among the values given to `template_name`.
template <class T>
inline constexpr std::type_identity<T> type_tag{};

/// Builds a name expression: first the types, then integers, enumerators, `type_tag`s and text.
///
///     template_name<float>("tile", 16, true)         // "tile<float, 16, true>"
///     template_name("fold", 4, type_tag<int>, "Add")  // "fold<4, int, Add>"
template <class... Types, class... Values>
std::string template_name(std::string_view name, const Values&... values) {
  return detail::join_template(name, {type_name<Types>()..., detail::template_argument(values)...});
}

}  // namespace kiln

#endif
