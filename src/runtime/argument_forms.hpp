#pragma once

#include <algorithm>

#include "kiln/detail/argument.hpp"

// Small queries on the type-erased `Argument`, inline as each launch uses them.
namespace kiln::detail {

inline bool is_pointer(const Argument& argument) {
  return argument.form == Argument::Form::pointer || argument.form == Argument::Form::const_pointer;
}

inline bool is_integer(const Argument& argument) {
  return argument.form == Argument::Form::signed_integer ||
         argument.form == Argument::Form::unsigned_integer;
}

inline bool is_negative(const Argument& argument) {
  return argument.form == Argument::Form::signed_integer && argument.value.signed_integer < 0;
}

/// Whether a pointer has neither a type nor a count. Such a pointer goes unchecked.
inline bool is_bare_address(const Argument& pointer) {
  return pointer.type->kind == TypeKind::none && pointer.count == Argument::unknown &&
         !pointer.is_reinterpreted;
}

inline const AnyArrayView& array_of(const Argument& argument) {
  return *static_cast<const AnyArrayView*>(argument.value.address);
}

/// The bytes of an argument whose form is `object` or `numbers`.
inline std::size_t size_of_value(const Argument& argument) {
  return argument.type->size * (argument.form == Argument::Form::numbers ? argument.count : 1);
}

struct IntegerRange {
  std::int64_t least;
  std::uint64_t most;
};

/// The values that a parameter of an integer type accepts.
inline IntegerRange range_of(TypeKind kind, std::size_t size) {
  if (kind == TypeKind::boolean) {
    return {0, 1};
  }
  const std::uint64_t all = ~std::uint64_t{0} >> (64 - (8 * std::min<std::size_t>(size, 8)));
  const bool only_signed = kind == TypeKind::signed_integer && size <= 8;
  return {kind == TypeKind::unsigned_integer ? 0 : static_cast<std::int64_t>(~(all >> 1)),
          only_signed ? all >> 1 : all};
}

inline bool is_within(const Argument& integer, IntegerRange range) {
  return is_negative(integer) ? integer.value.signed_integer >= range.least
                              : integer.value.unsigned_integer <= range.most;
}

}  // namespace kiln::detail
