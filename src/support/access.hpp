#pragma once

#include <utility>

#include "kiln/detail/shared.hpp"

namespace kiln::detail {

/// A friend of the public classes, through which the library reaches their private constructors and
/// their state.
struct Access {
  template <class Handle, class... Arguments>
  static Handle make(Arguments&&... arguments) {
    return Handle(std::forward<Arguments>(arguments)...);
  }

  template <class Handle>
  static const auto& state(const Handle& handle) {
    return handle.state_;
  }
};

}  // namespace kiln::detail
