#pragma once

#include <fmt/core.h>

#include <utility>

#include "kiln/error.hpp"

namespace kiln::detail {

template <class Exception = ArgumentError, class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Exception{fmt::format(format, std::forward<Arguments>(arguments)...)};
}

}  // namespace kiln::detail
