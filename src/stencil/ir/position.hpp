#pragma once

#include <fmt/core.h>

#include <compare>
#include <string_view>

#include "kiln/error.hpp"

namespace kiln::detail {

/// A place in a stencil's text.
struct Position {
  int line = 1;
  int column = 1;

  auto operator<=>(const Position&) const = default;
};

template <class... Arguments>
[[noreturn]] void fail_at(std::string_view file, Position position,
                          fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw StencilError{fmt::format("{}:{}:{}: {}", file, position.line, position.column,
                                 fmt::format(format, std::forward<Arguments>(arguments)...)),
                     position.line, position.column};
}

}  // namespace kiln::detail
